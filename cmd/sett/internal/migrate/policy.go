package migrate

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/settmq/sett/cmd/sett/internal/remote"
)

// The collections of policies in the management API.
const (
	userPolicies     = "/api/policies"
	operatorPolicies = "/api/operator-policies"
)

type policy struct {
	Name       string         `json:"name"`
	Pattern    string         `json:"pattern"`
	ApplyTo    string         `json:"apply-to"`
	Priority   int64          `json:"priority"`
	Definition map[string]any `json:"definition"`
}

// A policySet is one collection of a virtual host's policies at the source.
type policySet struct {
	api      *remote.Client
	path     string
	policies []policy
}

func (v *vhostMigration) loadPolicies(ctx context.Context, collection string) (policySet, error) {
	set := policySet{api: v.Source.API, path: remote.JoinPath(collection, v.vhost)}
	if collection == operatorPolicies && !v.Source.isRabbitMQ() {
		return set, nil
	}
	if err := set.api.Get(ctx, set.path, &set.policies); err != nil {
		return set, fmt.Errorf("cannot list the source's policies: %w", err)
	}
	return set, nil
}

// copyDefinition returns the definition of the named policy, which is empty if there is none.
func (s policySet) copyDefinition(name string) map[string]any {
	definition := map[string]any{}
	if i := slices.IndexFunc(s.policies, func(p policy) bool { return p.Name == name }); i >= 0 {
		maps.Copy(definition, s.policies[i].Definition)
	}
	return definition
}

func (s policySet) contains(name string) bool {
	return slices.ContainsFunc(s.policies, func(p policy) bool { return p.Name == name })
}

// putOverride creates a policy that matches one queue and outranks all others.
func (s policySet) putOverride(ctx context.Context, name, queue string, definition map[string]any) error {
	override := policy{Name: name, Pattern: "^" + regexp.QuoteMeta(queue) + "$", ApplyTo: "queues", Definition: definition}
	for _, p := range s.policies {
		if p.Name != name {
			override.Priority = max(override.Priority, p.Priority+1)
		}
	}
	if _, err := s.api.Put(ctx, remote.JoinPath(s.path, name), override); err != nil {
		return fmt.Errorf("cannot create policy '%s' at the source: %w", name, err)
	}
	return nil
}

// deletePolicies deletes the policy and the operator policy of that name at the source, if they exist.
func (v *vhostMigration) deletePolicies(ctx context.Context, name string) error {
	collections := []string{userPolicies}
	if v.Source.isRabbitMQ() {
		collections = []string{operatorPolicies, userPolicies} // the user policy goes last, because the next run detects leftovers by it
	}
	for _, collection := range collections {
		err := v.Source.API.Delete(ctx, remote.JoinPath(collection, v.vhost, name))
		if err != nil && remote.ErrorStatus(err) != http.StatusNotFound {
			return fmt.Errorf("cannot delete policy '%s' at the source: %w", name, err)
		}
	}
	return nil
}
