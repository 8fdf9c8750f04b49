package definitions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/spec"
)

// A Plan is a file that has been checked against a broker, and split into what can be imported and
// what cannot.
type Plan struct {
	Problems     []string // unsupported or invalid items, which Apply omits
	Skipped      []string // items whose omission does not fail the import
	Translations []string // items that are translated to an equivalent form

	rabbitMQVersion  string // empty unless the file was written by or for RabbitMQ
	isRabbitMQExport bool
	isSettExport     bool

	broker            *core.Broker
	importer          string
	targetVHost       string // the virtual host that takes every item, if there is one
	hasMultipleVHosts bool   // the items name more than one virtual host
	users             map[string]access.UserChange
	userChanges       []access.UserChange // those of users that are applied, in order
	permissions       []access.Permission
	vhosts            map[string]*vhostPlan
}

// NewPlan plans the import of f by the user importer: into vhost or, if that is empty, into the virtual hosts that
// f names. It changes nothing.
func NewPlan(b *core.Broker, f *File, importer, vhost string) *Plan {
	p := &Plan{broker: b, importer: importer, targetVHost: vhost, users: map[string]access.UserChange{}, vhosts: map[string]*vhostPlan{}}
	p.rabbitMQVersion, p.isSettExport = f.getRabbitMQVersion(), f.ProductName == ProductName
	p.isRabbitMQExport = f.RabbitMQVersion != "" && !p.isSettExport // handwritten files have only rabbit_version
	p.checkUnsupported(f)
	switch {
	case vhost != "":
		p.checkSingleVHost(f)
	case f.OriginalVHost != "":
		p.targetVHost = f.OriginalVHost
		p.checkVHost(VHost{Name: f.OriginalVHost, Metadata: f.Metadata})
		p.checkSingleVHost(f)
	default:
		forEach(f.VHosts, p.checkVHost)
		forEach(f.Users, p.checkUser)
		p.orderUsers()
		forEach(f.Permissions, p.checkPermission)
	}
	forEach(f.Policies, p.collectPolicy)
	forEach(f.Parameters, p.collectOperatorPolicy)
	forEach(f.Exchanges, p.checkExchange)
	forEach(f.Queues, p.checkQueue)
	forEach(f.Bindings, p.checkBinding)
	for _, name := range slices.Sorted(maps.Keys(p.vhosts)) {
		p.planPolicies(p.vhosts[name])
	}
	return p
}

func forEach[T any](items []T, f func(T)) {
	for _, item := range items {
		f(item)
	}
}

func (p *Plan) addProblem(item string, reason any) {
	p.Problems = append(p.Problems, fmt.Sprintf("%s: %v", item, reason))
}

func (p *Plan) addSkipped(item, reason string) { p.Skipped = append(p.Skipped, item+": "+reason) }

func (p *Plan) addTranslation(item, text string) {
	p.Translations = append(p.Translations, item+": "+text)
}

func (p *Plan) checkUnsupported(f *File) {
	for _, name := range slices.Sorted(maps.Keys(f.Unknown)) {
		if v := f.Unknown[name]; v.Kind() == '[' && v.Compact() == nil && len(v) > len("[]") {
			p.addProblem(fmt.Sprintf("section '%s'", name), "it is not part of a definitions file")
		}
	}
	forEach(f.TopicPermissions, p.checkTopicPermission)
	for _, parameter := range f.Parameters {
		item := describe(parameter.Component+" parameter", parameter.Name, cmp.Or(parameter.VHost, p.targetVHost, f.OriginalVHost))
		if parameter.Component != operatorPolicyComponent {
			p.addProblem(item, "runtime parameters are not supported")
		}
	}
	for _, parameter := range f.GlobalParameters {
		if parameter.Name != "internal_cluster_id" { // every export has this one, and it means nothing elsewhere
			p.addSkipped(fmt.Sprintf("global parameter '%s'", parameter.Name), "Sett has no use for it")
		}
	}
	p.checkLimits(fmt.Sprintf("vhost '%s'", cmp.Or(p.targetVHost, f.OriginalVHost)), f.Limits)
}

func (p *Plan) checkLimits(owner string, limits any) {
	list, _ := limits.([]any)
	object, _ := limits.(map[string]any)
	if len(list)+len(object) > 0 {
		p.addProblem("the limits of "+owner, "limits are not supported")
	}
}

// checkSingleVHost rejects the file of a whole broker when the import is into one virtual host.
func (p *Plan) checkSingleVHost(f *File) {
	if len(f.Users)+len(f.VHosts)+len(f.Permissions) > 0 {
		p.addProblem("users, vhosts and permissions", "they belong to a whole broker, not to one virtual host")
	}
	named := map[string]bool{"": true}
	forEach(f.Policies, func(x Policy) { named[x.VHost] = true })
	forEach(f.Exchanges, func(x Exchange) { named[x.VHost] = true })
	forEach(f.Queues, func(x Queue) { named[x.VHost] = true })
	forEach(f.Bindings, func(x Binding) { named[x.VHost] = true })
	p.hasMultipleVHosts = len(named) > 2
}

func (p *Plan) checkVHost(v VHost) {
	item := fmt.Sprintf("vhost '%s'", v.Name)
	p.checkLimits(item, v.Limits)
	if err := cmp.Or(v.Check(), v.Metadata.Check()); err != nil {
		p.addProblem("a setting of "+item, err)
	}
	plan := p.findVHostPlan(v.Name)
	if plan == nil {
		plan = newVHostPlan(spec.VHost{Name: v.Name}, nil)
	}
	vhostSpec := v.ApplyTo(v.Metadata.ApplyTo(plan.spec))
	if err := vhostSpec.Check(); err != nil {
		p.addProblem(item, err)
		return
	}
	plan.spec, plan.isInFile, p.vhosts[v.Name] = vhostSpec, true, plan
}

// findVHostPlan returns nil for a virtual host that neither exists nor is being imported.
func (p *Plan) findVHostPlan(name string) *vhostPlan {
	if p.vhosts[name] == nil {
		if v, err := p.broker.VHost(name); err == nil {
			p.vhosts[name] = newVHostPlan(v.Spec(), v)
		}
	}
	return p.vhosts[name]
}

const notFoundSuffix = "neither exists nor is being imported"
