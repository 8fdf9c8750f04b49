package core

import (
	"cmp"
	"slices"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/spec"
)

type policy struct {
	id uint64
	spec.CompiledPolicy
}

func newPolicy(id uint64, declaration spec.Policy) (*policy, error) {
	compiled, err := declaration.Compile()
	return &policy{id: id, CompiledPolicy: compiled}, err
}

func (p *policy) definition() field.Table {
	if p == nil {
		return nil
	}
	return p.Definition
}

func (p *policy) name() string {
	if p == nil {
		return ""
	}
	return p.Name
}

// findPolicyLocked returns the policy of the highest priority that matches, or nil.
func (v *VHost) findPolicyLocked(name string, target spec.PolicyTarget) *policy {
	for _, p := range v.policies {
		if p.Matches(name, target) {
			return p
		}
	}
	return nil
}

// Policies lists the policies, highest priority first.
func (v *VHost) Policies() []spec.Policy {
	v.mu.RLock()
	defer v.mu.RUnlock()
	specs := make([]spec.Policy, len(v.policies))
	for i, p := range v.policies {
		specs[i] = p.Policy
	}
	return specs
}

// PutPolicy creates or replaces a policy, applies it, and waits until it is on disk.
func (v *VHost) PutPolicy(declaration spec.Policy) (created bool, err error) {
	p, err := newPolicy(v.broker.newID(), declaration)
	if err != nil {
		return false, err
	}
	err = v.changePolicies(func(calls *CallBatch) error {
		created = !v.removePolicyLocked(calls, declaration.Name)
		v.addPolicyLocked(p)
		p.saveLocked(calls, v)
		return nil
	})
	return created, err
}

// DeletePolicy removes a policy and its effects, and waits until that is on disk.
func (v *VHost) DeletePolicy(name string) error {
	return v.changePolicies(func(calls *CallBatch) error {
		if !v.removePolicyLocked(calls, name) {
			return v.errNotFound("policy", name)
		}
		return nil
	})
}

func (v *VHost) addPolicyLocked(p *policy) {
	v.policies = append(v.policies, p)
	slices.SortFunc(v.policies, func(a, b *policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
}

func (v *VHost) removePolicyLocked(calls *CallBatch, name string) (found bool) {
	i := slices.IndexFunc(v.policies, func(p *policy) bool { return p.Name == name })
	if i >= 0 {
		v.broker.commits.deleteRecord(calls, record.KindPolicy, v.policies[i].id)
		v.policies = slices.Delete(v.policies, i, i+1)
	}
	return i >= 0
}

func (v *VHost) changePolicies(change func(*CallBatch) error) error {
	calls := v.broker.NewCallBatch()
	err := v.changeTopology(calls, func() error {
		if err := change(calls); err != nil {
			return err
		}
		v.applyPoliciesLocked(calls)
		return nil
	})
	return cmp.Or(err, calls.Sync())
}

// applyPoliciesLocked gives each exchange and queue the policy that now matches it.
func (v *VHost) applyPoliciesLocked(calls *CallBatch) {
	for _, x := range v.exchanges {
		x.applyPolicyLocked()
	}
	for _, q := range v.queues {
		if q.role == roleDeclared {
			q.applyPolicy(calls, v.findPolicyLocked(q.spec.Name, q.spec.PolicyTarget()))
		}
	}
}

// applyPolicy replaces the queue's settings with those under p, which may be nil.
func (q *Queue) applyPolicy(calls *CallBatch, p *policy) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p == q.settings.policy {
		return
	}
	q.settings = newQueueSettings(q.spec.Arguments, p)
	for c := range q.consumers.all {
		c.updateTimeoutLocked()
	}
	q.markUsedLocked(calls)
	q.advanceLocked(calls)
}

// PutPolicies creates or replaces all the policies before it applies any, so that no queue is briefly under a
// policy that a later one outranks. The caller calls calls.Sync.
func (v *VHost) PutPolicies(calls *CallBatch, specs []spec.Policy) (err error) {
	policies := make([]*policy, len(specs))
	for i, declaration := range specs {
		if policies[i], err = newPolicy(v.broker.newID(), declaration); err != nil {
			return err
		}
	}
	return v.changeTopology(calls, func() error {
		for _, p := range policies {
			v.removePolicyLocked(calls, p.Name)
			v.addPolicyLocked(p)
			p.saveLocked(calls, v)
		}
		v.applyPoliciesLocked(calls)
		return nil
	})
}
