package spec

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
)

// A Policy gives settings to the queues or exchanges whose names match a pattern. Of the policies
// that match, only the one with the highest priority applies.
type Policy struct {
	Name       string
	Pattern    string
	ApplyTo    string // all (the default), exchanges, queues, classic_queues, quorum_queues or streams
	Priority   int64
	Definition field.Table
}

// A PolicyTarget is the most specific value of Policy.ApplyTo that selects an object.
type PolicyTarget string

// TargetExchanges is the PolicyTarget of every exchange. For queues see Queue.PolicyTarget.
const TargetExchanges PolicyTarget = "exchanges"

// A CompiledPolicy is a valid Policy with its defaults filled in.
type CompiledPolicy struct {
	Policy
	pattern *regexp.Regexp
}

// Matches reports whether the policy selects the object of that name and target.
func (p *CompiledPolicy) Matches(name string, target PolicyTarget) bool {
	applies := p.ApplyTo == "all" || p.ApplyTo == string(target) || p.ApplyTo == "queues" && target != TargetExchanges
	return applies && p.pattern.MatchString(name)
}

// Check validates the policy.
func (s Policy) Check() error {
	_, err := s.Compile()
	return err
}

// Compile validates the policy and compiles its pattern.
func (s Policy) Compile() (CompiledPolicy, error) {
	s.ApplyTo = cmp.Or(s.ApplyTo, "all")
	if s.Name == "" || len(s.Definition) == 0 {
		return CompiledPolicy{}, errcode.Errorf(errcode.Invalid, "a policy needs a name and a definition")
	}
	if err := CheckName("policy", s.Name); err != nil {
		return CompiledPolicy{}, err
	}
	if err := oneOf("all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams")(s.ApplyTo); err != nil {
		return CompiledPolicy{}, errcode.Errorf(errcode.Invalid, "invalid apply-to in policy '%s': %v", s.Name, err)
	}
	pattern, err := regexp.Compile(s.Pattern)
	if err != nil {
		return CompiledPolicy{}, errcode.Errorf(errcode.Invalid, "invalid pattern in policy '%s': %v", s.Name, err)
	}
	return CompiledPolicy{s, pattern}, s.checkDefinition()
}

func (s Policy) checkDefinition() error {
	for _, key := range slices.Sorted(maps.Keys(s.Definition)) {
		a, known := lookupPolicyKey(key)
		if !known {
			if withoutPrefix := strings.TrimPrefix(key, "x-"); IsPolicyKey(withoutPrefix) {
				return errcode.Errorf(errcode.Invalid, "policy '%s' has the unsupported key '%s'; write '%s'", s.Name, key, withoutPrefix)
			}
			return errcode.Errorf(errcode.Invalid, "policy '%s' has the unsupported key '%s'", s.Name, key)
		}
		if err := a.check(s.Definition[key]); err != nil {
			return errcode.Errorf(errcode.Invalid, "invalid '%s' in policy '%s': %v", key, s.Name, err)
		}
	}
	return checkRetry(mergePolicy(queueArguments, nil, s.Definition), "policy '"+s.Name+"'")
}

// IsPolicyKey reports whether a policy's definition may have key.
func IsPolicyKey(key string) bool {
	_, known := lookupPolicyKey(key)
	return known
}

func lookupPolicyKey(key string) (argument, bool) {
	for _, a := range slices.Concat(queueArguments, exchangeArguments) {
		if a.policy != noPolicy && a.policyKey() == key {
			return a, true
		}
	}
	return argument{}, false
}
