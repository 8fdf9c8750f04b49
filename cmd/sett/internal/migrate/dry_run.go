package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/settmq/sett/cmd/sett/internal/remote"
)

// predictResult records in m.result what a real run would do. It applies the checks of moveLocked to the
// target queue as it would be after the import of the definitions.
func (m *queueMove) predictResult(ctx context.Context) error {
	err := m.loadTarget(ctx)
	if errors.Is(err, errNoTarget) && !m.MessagesOnly {
		m.target = &queue{Name: m.source.Name, Type: m.source.Type, Durable: m.source.Durable, Arguments: m.source.Arguments}
	} else if err != nil {
		return err
	}
	if !m.MessagesOnly {
		if err := m.predictTargetSettings(ctx); err != nil {
			return err
		}
	}
	r := m.result
	if r.Before > 0 {
		if !m.leftovers[m.names.guard] { // a killed run's policy overrides the source's own settings
			if err := m.checkSettings(m.source, m.target); err != nil {
				return err
			}
		}
		if err := m.checkRecovery(ctx); err != nil {
			return err
		}
	}
	r.Note = m.source.warning()
	r.Moved = max(min(r.Before, m.target.freeCapacity().messages), 0)
	r.Left -= r.Moved
	if r.Moved < r.Before {
		return errFull
	}
	return nil
}

// predictTargetSettings sets m.target.settings to their values after the import. An import never
// changes an existing queue's arguments and deletes no policy, so the source's policy applies
// unless a policy that exists only in Sett outranks it.
func (m *queueMove) predictTargetSettings(ctx context.Context) error {
	imported, err := m.loadPolicies(ctx, userPolicies)
	if err != nil {
		return err
	}
	var candidates []policy
	err = m.Target.API.Get(ctx, remote.JoinPath(userPolicies, m.vhost), &candidates)
	if err != nil && remote.ErrorStatus(err) != http.StatusNotFound { // the import creates a missing virtual host
		return fmt.Errorf("cannot list Sett's policies: %w", err)
	}
	candidates = slices.DeleteFunc(candidates, func(p policy) bool { return imported.replaces(p.Name) || !p.matches(m.target) })
	for _, p := range imported.policies {
		if p.Name == m.source.Policy {
			candidates = append(candidates, p)
		}
	}

	m.target.Definition = m.source.Definition
	if len(candidates) > 0 {
		if applied := slices.MinFunc(candidates, comparePrecedence); applied.Name != m.source.Policy {
			m.target.Definition = applied.Definition
		}
	}
	m.target.settings = m.Source.resolveSettings(m.target) // the import preserves the source's semantics
	return nil
}

// replaces reports whether importing s overwrites the named policy in Sett. That includes the policies
// that an earlier import derived: "NAME (QUEUE_TYPE)" and "operator policy: NAME".
func (s policySet) replaces(name string) bool {
	baseName, _, _ := strings.Cut(name, " (")
	return s.contains(name) || s.contains(baseName) || strings.HasPrefix(name, "operator policy: ")
}

// matches reports whether p, a policy in Sett, selects q.
func (p policy) matches(q *queue) bool {
	isMatch, _ := regexp.MatchString(p.Pattern, q.Name) // Sett stores only valid patterns
	return isMatch && slices.Contains([]string{"all", "queues", cmp.Or(q.Type, "classic") + "_queues"}, p.ApplyTo)
}

// comparePrecedence orders policies as Sett does: by descending priority, then by name.
func comparePrecedence(a, b policy) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
}
