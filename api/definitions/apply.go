package definitions

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/spec"
)

// Report describes what Apply does.
type Report struct {
	Imported Counts   `json:"imported"`
	Skipped  []string `json:"skipped" example:"user 'guest': an import never creates guest"`
	Notes    []string `json:"notes" example:"policy 'lazy' in vhost '/': it does not apply to quorum_queues"` // What is imported in another form.
} // @name ImportReport

// Counts are the numbers of items that match the file after the import, whether or not they did before.
type Counts struct {
	Users       int `json:"users" example:"1"`
	VHosts      int `json:"vhosts" example:"2"`
	Permissions int `json:"permissions" example:"1"`
	Policies    int `json:"policies" example:"1"`
	Exchanges   int `json:"exchanges" example:"3"`
	Queues      int `json:"queues" example:"3"`
	Bindings    int `json:"bindings" example:"3"`
} // @name ImportCounts

// Report says what Apply does.
func (p *Plan) Report() Report {
	counts := Counts{Users: len(p.userChanges), Permissions: len(p.permissions)}
	for _, v := range p.vhosts {
		if v.isInFile {
			counts.VHosts++
		}
		counts.Policies += len(v.policies)
		counts.Exchanges += len(v.exchanges)
		counts.Queues += len(v.queues)
		counts.Bindings += len(v.bindings)
	}
	return Report{counts, slices.Concat(p.Problems, p.Skipped), p.Translations}
}

// Apply imports every item that is not in Problems or Skipped, and waits until that is on disk. It fails only on a
// disk error, or if the broker was changed since NewPlan; importing again completes it. It calls onUser and
// onPermission for each user and permission that it has set.
func (p *Plan) Apply(onUser func(access.UserChange), onPermission func(access.Permission)) error {
	var specs []spec.VHost
	for _, v := range p.vhosts {
		if v.isInFile {
			specs = append(specs, v.spec)
		}
	}
	created, err := p.broker.PutVHosts(specs)
	err = cmp.Or(err, p.applyAccess(created, onUser, onPermission))
	if err == nil {
		err = p.applyTopology()
	}
	if err != nil {
		return fmt.Errorf("the import stopped partway: %w", err)
	}
	return nil
}

// applyAccess applies the users and permissions. The importer gets full permissions in newVHosts, unless the file
// sets others.
func (p *Plan) applyAccess(newVHosts []string, onUser func(access.UserChange), onPermission func(access.Permission)) error {
	granted := make([]access.Permission, len(newVHosts))
	for i, name := range newVHosts {
		granted[i] = FullPermission(p.importer, name)
	}
	users, permissions := p.userChanges, slices.Concat(granted, p.permissions)
	err := p.broker.ChangeUsers(func(d *access.Directory) error {
		return cmp.Or(applyEach(users, d.PutUser), d.SetPermissions(permissions))
	})
	if err == nil {
		forEach(users, onUser)
		forEach(permissions, onPermission)
	}
	return err
}

// applyTopology declares everything before it waits for the disk, so that the declarations share commits.
func (p *Plan) applyTopology() (err error) {
	for name, v := range p.vhosts {
		c, connectErr := p.broker.NewAdminClient(name)
		if connectErr != nil {
			return connectErr
		}
		defer func() {
			err = cmp.Or(err, c.Sync())
			c.Close()
		}()
		if err := v.apply(c); err != nil {
			return err
		}
	}
	return nil
}

// apply stores the policies first, so that each new queue is created with its policy in effect.
func (v *vhostPlan) apply(c *core.Client) error {
	defer c.Flush()
	if err := c.VHost().PutPolicies(&c.CallBatch, v.policies); err != nil {
		return err
	}
	c.Begin()
	return cmp.Or(applyEach(v.exchanges, c.DeclareExchange), applyEach(v.queues, c.DeclareQueue), applyEach(v.bindings, c.Bind))
}

func applyEach[T, R any](items []T, apply func(T) (R, error)) error {
	for _, item := range items {
		if _, err := apply(item); err != nil {
			return err
		}
	}
	return nil
}
