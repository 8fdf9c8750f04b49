package definitions

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/settmq/sett/api/lenient"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

const (
	operatorPolicyComponent = "operator_policy"

	// mergedPolicyPrefix starts the name of a policy that stands in for an operator policy.
	mergedPolicyPrefix = "operator policy: "
)

// collectOperatorPolicy assigns an operator policy to its virtual host. It is a problem in any
// case, because only the queues that are known now can get its keys.
func (p *Plan) collectOperatorPolicy(parameter Parameter) {
	if parameter.Component != operatorPolicyComponent {
		return
	}
	p.checkInVHost(parameter.VHost, newItemFormatter("operator policy", parameter.Name), func(v *vhostPlan) error {
		const unsupported = "operator policies are not supported"
		var settings PolicySettings
		if err := json.Unmarshal(parameter.Value, &settings, lenient.Options()); err != nil {
			return fmt.Errorf("%s, and its value is invalid: %w", unsupported, err)
		}
		policySpec, err := settings.Spec(parameter.Name)
		policySpec.Pattern = translateLookahead(policySpec.Pattern)
		if err := cmp.Or(err, policySpec.Check()); err != nil {
			return fmt.Errorf("%s, and it cannot become a policy: %w", unsupported, err)
		}
		v.operatorPolicies = append(v.operatorPolicies, policySpec)
		return fmt.Errorf("%s; the queues that it matches now can get its keys, but queues declared later cannot", unsupported)
	})
}

// mergeOperatorPolicies gives the queues that an operator policy matches a policy of their own,
// which outranks all others and has the keys of both the operator policy and their policy.
func (pp *policyPlanner) mergeOperatorPolicies() {
	v := pp.vhost
	slices.SortStableFunc(v.operatorPolicies, func(a, b spec.Policy) int { return cmp.Compare(b.Priority, a.Priority) })
	policies, priority := slices.Clone(v.policies), int64(0)
	for _, policySpec := range policies {
		priority = max(priority, policySpec.Priority+1)
	}
	for _, target := range []string{classicQueues, quorumQueues} {
		operators := slices.DeleteFunc(slices.Clone(v.operatorPolicies), func(policySpec spec.Policy) bool {
			return findUnsupportedKey(policySpec.Definition, target) != ""
		})
		if len(operators) == 0 {
			continue
		}
		for _, byOperator := range partitionNames(operators, target, pp.names[target]) {
			if byOperator.policy.Name == "" {
				continue
			}
			for _, byPolicy := range partitionNames(policies, target, byOperator.names) {
				merged := mergePolicies(byOperator.policy, byPolicy.policy, target, byPolicy.names)
				merged.Priority = priority
				v.policies = append(v.policies, merged)
				pp.plan.addTranslation(pp.describe(merged), fmt.Sprintf("it has the merged keys, for %d of the %s", len(byPolicy.names), target))
			}
		}
	}
	for _, name := range v.storedPolicies { // from an earlier import of the same virtual host
		isCurrent := slices.ContainsFunc(v.policies, func(policySpec spec.Policy) bool { return policySpec.Name == name })
		if pp.plan.isRabbitMQExport && len(v.queues) > 0 && strings.HasPrefix(name, mergedPolicyPrefix) && !isCurrent {
			pp.disableStoredPolicy(spec.Policy{Name: name})
		}
	}
}

// A nameGroup is the names that one policy applies to. Its policy is zero for those that none matches.
type nameGroup struct {
	policy spec.Policy
	names  []string
}

// partitionNames assigns each name to the first of the valid policies that matches it.
func partitionNames(policies []spec.Policy, target string, names []string) (groups []nameGroup) {
	for _, policySpec := range append(slices.Clone(policies), spec.Policy{}) {
		if !slices.Contains(expandApplyTo(policySpec.ApplyTo), target) {
			continue
		}
		pattern, group := regexp.MustCompile(policySpec.Pattern), nameGroup{policy: policySpec}
		var unmatched []string
		for _, name := range names {
			if pattern.MatchString(name) {
				group.names = append(group.names, name)
			} else {
				unmatched = append(unmatched, name)
			}
		}
		names = unmatched
		if len(group.names) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// mergePolicies follows RabbitMQ: of two limits the lower applies, and otherwise the operator's value.
func mergePolicies(operator, policy spec.Policy, target string, names []string) spec.Policy {
	definition := field.Table{}
	maps.Copy(definition, policy.Definition)
	for key, value := range operator.Definition {
		own, isOwnLimit := field.Int(definition[key])
		limit, _ := field.Int(value)
		if keepsOwn := isOwnLimit && key != "queue-version" && own >= 0 && (own < limit || limit < 0); !keepsOwn {
			definition[key] = value
		}
	}
	if target == quorumQueues && definition["overflow"] == rejectAndDeadLetter {
		definition["overflow"] = "drop-head"
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	baseName := strings.TrimSuffix(mergedPolicyPrefix+operator.Name+" + "+policy.Name, " + ")
	return spec.Policy{
		Name: formatCopyName(baseName, target), Pattern: "^(" + strings.Join(quoted, "|") + ")$", ApplyTo: target, Definition: definition,
	}
}
