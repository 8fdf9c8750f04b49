package definitions

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/settmq/sett/core/spec"
)

// breakTies raises priorities until each queue and exchange gets the policy that it had in RabbitMQ.
// Among equal priorities that is the first in the file, where Sett takes the first by name.
func (pp *policyPlanner) breakTies() {
	policies := pp.vhost.policies // in RabbitMQ's order of precedence
	original := slices.Clone(policies)
	tied := pp.findTies(original)
	for i := len(policies) - 1; i >= 0; i-- {
		for j := i + 1; j < len(policies); j++ {
			if !tied[[2]int{i, j}] && original[i].Priority == original[j].Priority {
				continue
			}
			required := policies[j].Priority
			if policies[i].Name > policies[j].Name && required < math.MaxInt64 {
				required++
			}
			policies[i].Priority = max(policies[i].Priority, required)
		}
		if policies[i].Priority != original[i].Priority {
			pp.plan.addTranslation(pp.describe(policies[i]), fmt.Sprintf("its priority becomes %d instead of %d, "+
				"so that it outranks the same policies as in RabbitMQ", policies[i].Priority, original[i].Priority))
		}
	}
}

// findTies returns the index pairs {i, j} for which policies[i] applies to a queue or an exchange
// that policies[j], of the same priority, matches too.
func (pp *policyPlanner) findTies(policies []spec.Policy) map[[2]int]bool {
	patterns := make([]*regexp.Regexp, len(policies))
	for i, policy := range policies {
		patterns[i] = regexp.MustCompile(policy.Pattern) // checkSelector has compiled it
	}
	tied := map[[2]int]bool{}
	for target, names := range pp.names {
		for _, name := range names {
			first := -1
			for i, policy := range policies {
				if first >= 0 && policy.Priority < policies[first].Priority {
					break
				}
				switch {
				case !slices.Contains(expandApplyTo(policy.ApplyTo), target) || !patterns[i].MatchString(name):
				case first < 0:
					first = i
				default:
					tied[[2]int{first, i}] = true
				}
			}
		}
	}
	return tied
}
