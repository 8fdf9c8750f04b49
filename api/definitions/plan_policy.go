package definitions

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

// noOpKey has no effect in Sett and is valid for every queue type in RabbitMQ. It is the definition
// of a policy whose own keys are all left out, so that the policy still outranks lower ones.
const noOpKey, noOpValue = "queue-leader-locator", "client-local"

// matchesNothing is a pattern that no name matches.
const matchesNothing = `\b\B`

// expandApplyTo returns the kinds of resource that an apply-to value selects.
func expandApplyTo(applyTo string) []string {
	switch applyTo {
	case classicQueues, quorumQueues, exchanges:
		return []string{applyTo}
	case "queues":
		return []string{classicQueues, quorumQueues}
	case "streams":
		return nil
	}
	return []string{classicQueues, quorumQueues, exchanges}
}

// collectPolicy assigns a policy to its virtual host. It is checked later, together with the others.
func (p *Plan) collectPolicy(policy Policy) {
	p.checkInVHost(policy.VHost, newItemFormatter("policy", policy.Name), func(v *vhostPlan) error {
		policySpec, err := policy.Spec(policy.Name)
		if err != nil {
			return err
		}
		v.filePolicies = slices.DeleteFunc(v.filePolicies, func(other spec.Policy) bool { return other.Name == policySpec.Name })
		v.filePolicies = append(v.filePolicies, policySpec)
		return nil
	})
}

// A policyPlanner translates the policies that a file has for one virtual host into policies that
// have the same effect under Sett's rules, where every key applies to both queue types.
type policyPlanner struct {
	plan        *Plan
	vhost       *vhostPlan
	names       map[string][]string // of the queues and exchanges, by target
	rejectedFor map[string]string   // by target: the highest policy that cannot be imported
}

func (p *Plan) planPolicies(v *vhostPlan) {
	planner := policyPlanner{plan: p, vhost: v, rejectedFor: map[string]string{}, names: map[string][]string{}}
	planner.names[exchanges] = slices.Sorted(maps.Keys(v.exchangesByName))
	for _, name := range slices.Sorted(maps.Keys(v.queuesByName)) {
		target := v.queuesByName[name].Type() + "_queues"
		planner.names[target] = append(planner.names[target], name)
	}
	// Among equal priorities RabbitMQ applies the policy that it exports first.
	slices.SortStableFunc(v.filePolicies, func(a, b spec.Policy) int { return cmp.Compare(b.Priority, a.Priority) })
	forEach(v.filePolicies, planner.addPolicy)
	if p.rabbitMQVersion != "" {
		planner.breakTies()
	}
	planner.mergeOperatorPolicies()
}

func (pp *policyPlanner) describe(policySpec spec.Policy) string {
	return describe("policy", policySpec.Name, pp.vhost.spec.Name)
}

func (pp *policyPlanner) addPolicy(policySpec spec.Policy) {
	item := pp.describe(policySpec)
	selected := expandApplyTo(policySpec.ApplyTo)
	targets := pp.selectTargets(policySpec)
	if len(targets) == 0 && len(selected) > 0 {
		pp.plan.addSkipped(item, "in RabbitMQ its keys prevent it from matching any classic or quorum queue")
		pp.disableStoredPolicy(policySpec)
		return
	}

	pattern := translateLookahead(policySpec.Pattern)
	if pattern != policySpec.Pattern {
		pp.plan.addTranslation(item, "RE2 has no lookahead, so its pattern becomes the equivalent "+pattern)
		policySpec.Pattern = pattern
	}
	if err := pp.checkSelector(policySpec, targets); err != nil {
		pp.plan.addProblem(item, err)
		for _, target := range targets {
			pp.rejectedFor[target] = cmp.Or(pp.rejectedFor[target], policySpec.Name)
		}
		return
	}

	replacesOverflow := pp.plan.rabbitMQVersion != "" && policySpec.Definition["overflow"] == rejectAndDeadLetter &&
		slices.Contains(targets, quorumQueues)
	policySpec.Definition = pp.filterDefinition(policySpec)
	if len(targets) == len(selected) && !replacesOverflow {
		pp.vhost.policies = append(pp.vhost.policies, policySpec)
		return
	}
	pp.addPerTarget(policySpec, targets)
}

// selectTargets returns the kinds of resource that the policy can match.
func (pp *policyPlanner) selectTargets(policySpec spec.Policy) (targets []string) {
	for _, target := range expandApplyTo(policySpec.ApplyTo) {
		key := findUnsupportedKey(policySpec.Definition, target)
		switch {
		case key == "" || pp.plan.isSettExport:
		case pp.plan.rabbitMQVersion != "" || !spec.IsPolicyKey(key):
			pp.plan.addTranslation(pp.describe(policySpec), fmt.Sprintf("it does not apply to %s, as in RabbitMQ, because it has the key '%s'", target, key))
			continue
		default:
			pp.plan.addTranslation(pp.describe(policySpec), fmt.Sprintf("it applies to %s although it has the key '%s'; "+
				`to import the file by RabbitMQ's rules, add "rabbit_version" to it`, target, key))
		}
		targets = append(targets, target)
	}
	return targets
}

// disableStoredPolicy neutralizes the stored policy that spec replaces, as an import deletes nothing.
func (pp *policyPlanner) disableStoredPolicy(policySpec spec.Policy) {
	if slices.Contains(pp.vhost.storedPolicies, policySpec.Name) {
		policySpec.Pattern, policySpec.ApplyTo, policySpec.Definition = matchesNothing, "", field.Table{noOpKey: noOpValue}
		pp.vhost.policies = append(pp.vhost.policies, policySpec)
	}
}

// checkSelector reports an error unless the policy will match the resources that it is meant to.
func (pp *policyPlanner) checkSelector(policySpec spec.Policy, targets []string) error {
	pattern, err := regexp.Compile(policySpec.Pattern)
	if err != nil {
		return fmt.Errorf("its pattern is not an RE2 expression (RE2 has no lookaround or backreferences): %w", err)
	}
	policySpec.Definition = field.Table{noOpKey: noOpValue}
	if err := policySpec.Check(); err != nil {
		return err
	}
	var names []string
	for _, target := range targets {
		if higher := pp.rejectedFor[target]; higher != "" {
			return fmt.Errorf("it could apply in place of the higher policy '%s', which cannot be imported", higher)
		}
		names = append(names, pp.names[target]...)
	}
	if pp.plan.rabbitMQVersion == "" {
		return nil
	}
	return checkPCREEquivalence(pattern, names)
}

// filterDefinition returns the valid keys of a policy, so that leaving out ha-mode keeps max-length.
func (pp *policyPlanner) filterDefinition(policySpec spec.Policy) field.Table {
	item, definition := pp.describe(policySpec), field.Table{}
	for _, key := range slices.Sorted(maps.Keys(policySpec.Definition)) {
		if spec.IsPolicyKey(key) {
			definition[key] = policySpec.Definition[key]
		} else {
			pp.plan.addProblem(fmt.Sprintf("key '%s' of %s", key, item), "it is not supported")
		}
	}
	if len(policySpec.Definition) == 0 {
		pp.plan.addProblem("the definition of "+item, "it is empty")
	}
	policySpec.Definition = definition
	if err := policySpec.Check(); err != nil && len(definition) > 0 {
		pp.plan.addProblem("a key of "+item, err)
		maps.DeleteFunc(definition, func(key string, value any) bool {
			return spec.Policy{Name: policySpec.Name, Definition: field.Table{key: value}}.Check() != nil
		})
	}
	if len(definition) == 0 {
		definition[noOpKey] = noOpValue
	}
	return definition
}

// addPerTarget adds one copy of the policy for each target. The first keeps the policy's name.
func (pp *policyPlanner) addPerTarget(policySpec spec.Policy, targets []string) {
	// An exchange has one policy key. If no policy sets it, a copy for exchanges would change nothing.
	affectsExchanges := slices.ContainsFunc(pp.vhost.filePolicies, func(other spec.Policy) bool {
		return other.Definition["alternate-exchange"] != nil
	})
	for i, target := range targets {
		if i > 0 && target == exchanges && !affectsExchanges {
			continue
		}
		variant := policySpec
		variant.ApplyTo, variant.Definition = target, maps.Clone(policySpec.Definition)
		if target == quorumQueues && policySpec.Definition["overflow"] == rejectAndDeadLetter {
			variant.Definition["overflow"] = "drop-head"
			pp.plan.addTranslation(pp.describe(policySpec), "its overflow is drop-head on quorum queues, as in RabbitMQ")
		}
		if i > 0 {
			variant.Name = formatCopyName(policySpec.Name, target)
			pp.plan.addTranslation(pp.describe(policySpec), fmt.Sprintf("its copy '%s' applies to %s", variant.Name, target))
		}
		pp.vhost.policies = append(pp.vhost.policies, variant)
	}
}

// formatCopyName returns the name of a policy's copy for target, within the 255 bytes of a name.
func formatCopyName(name, target string) string {
	const maxBaseLength = 230
	return fmt.Sprintf("%s (%s)", strings.ToValidUTF8(name[:min(len(name), maxBaseLength)], ""), target)
}
