package definitions

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/spec"
)

// A vhostPlan is what is to be imported into one virtual host.
type vhostPlan struct {
	spec     spec.VHost
	isInFile bool // the file defines the virtual host itself

	filePolicies     []spec.Policy // as the file has them
	operatorPolicies []spec.Policy
	storedPolicies   []string // the names of those that exist

	policies  []spec.Policy
	exchanges []spec.Exchange
	queues    []spec.Queue
	bindings  []spec.Binding

	// What exists, and what has been accepted so far.
	exchangesByName map[string]spec.Exchange
	queuesByName    map[string]spec.Queue
}

func newVHostPlan(declaration spec.VHost, current *core.VHost) *vhostPlan {
	v := &vhostPlan{spec: declaration, exchangesByName: map[string]spec.Exchange{}, queuesByName: map[string]spec.Queue{}}
	forEach(spec.BuiltInExchanges(), func(x spec.Exchange) { v.exchangesByName[x.Name] = x })
	if current != nil {
		forEach(current.Policies(), func(declaration spec.Policy) { v.storedPolicies = append(v.storedPolicies, declaration.Name) })
		forEach(current.Exchanges(), func(x core.ExchangeInfo) { v.exchangesByName[x.Name] = x.Exchange })
		for q := range current.EachQueue {
			v.queuesByName[q.Name] = q.Queue
		}
	}
	return v
}

// A skippableError omits an item without failing the import.
type skippableError string

func (h skippableError) Error() string { return string(h) }

// checkInVHost calls check with the plan of the item's target virtual host, and records its error.
func (p *Plan) checkInVHost(vhost string, item func(vhost string) string, check func(*vhostPlan) error) {
	if p.targetVHost != "" && (!p.hasMultipleVHosts || vhost == "") {
		vhost = p.targetVHost
	}
	var err error
	switch v := p.findVHostPlan(vhost); {
	case vhost == "":
		err = errors.New("it names no virtual host; import the file into one")
	case p.targetVHost != "" && vhost != p.targetVHost:
		err = fmt.Errorf("only vhost '%s' is being imported", p.targetVHost)
	case v == nil:
		err = errors.New("the virtual host " + notFoundSuffix)
	default:
		err = check(v)
	}
	if reason, ok := errors.AsType[skippableError](err); ok {
		p.addSkipped(item(vhost), string(reason))
	} else if err != nil {
		p.addProblem(item(vhost), err)
	}
}

func newItemFormatter(kind, name string) func(string) string {
	return func(vhost string) string { return describe(kind, name, vhost) }
}

const errReservedName = skippableError("names that start with amq. are the broker's to give")

func (p *Plan) checkExchange(x Exchange) {
	p.checkInVHost(x.VHost, newItemFormatter("exchange", x.Name), func(v *vhostPlan) error {
		declaration := x.Spec(x.Name)
		current, exists := v.exchangesByName[x.Name]
		switch {
		case exists && (x.Name == "" || spec.IsReservedName(x.Name)):
			return declaration.CheckEquivalent(v.spec.Name, current)
		case spec.IsReservedName(x.Name):
			return errReservedName
		}
		err := declaration.Check(v.spec.Name)
		if err == nil && exists {
			err = declaration.CheckEquivalent(v.spec.Name, current)
		}
		if err == nil {
			v.exchanges, v.exchangesByName[x.Name] = append(v.exchanges, declaration), declaration
		}
		return err
	})
}

func (p *Plan) checkQueue(q Queue) {
	p.checkInVHost(q.VHost, newItemFormatter("queue", q.Name), func(v *vhostPlan) error {
		if q.Name == "" {
			return errors.New("it has no name")
		}
		if spec.IsReservedName(q.Name) {
			return errReservedName
		}
		declaration := p.buildQueueSpec(q, v)
		err := declaration.Check(v.spec.Name)
		if current, exists := v.queuesByName[q.Name]; err == nil && exists {
			err = declaration.CheckEquivalent(v.spec.Name, current)
		}
		if err == nil {
			v.queues, v.queuesByName[q.Name] = append(v.queues, declaration), declaration
		}
		return err
	})
}

// buildQueueSpec returns the declaration that gives the queue the behaviour that it had where the file is from.
func (p *Plan) buildQueueSpec(q Queue, v *vhostPlan) spec.Queue {
	declaration := q.spec()
	// RabbitMQ records a default queue type in the arguments, so a queue that it exports without a
	// type is a classic queue, declared before the virtual host had that default.
	if !p.isRabbitMQExport {
		declaration = declaration.WithVHostDefaults(v.spec)
	}
	if declaration.WithVHostDefaults(v.spec).Type() != declaration.Type() {
		declaration.Arguments[queueTypeArgument] = declaration.Type()
	}
	if p.rabbitMQVersion == "" {
		return declaration
	}
	for _, name := range ListIgnoredArguments(p.rabbitMQVersion, declaration.Type(), declaration.Arguments) {
		p.addProblem(fmt.Sprintf("argument '%s' of %s", name, describe("queue", q.Name, v.spec.Name)),
			fmt.Sprintf("RabbitMQ ignores it on a %s queue, but it would take effect in Sett; remove it from the clients' declarations too", declaration.Type()))
		delete(declaration.Arguments, name)
	}
	return declaration
}

func (p *Plan) checkBinding(b Binding) {
	kind := cmp.Or(b.DestinationType, "queue")
	item := func(vhost string) string {
		return fmt.Sprintf("binding from exchange '%s' with key '%s' to %s", b.Source, b.RoutingKey, describe(kind, b.Destination, vhost))
	}
	p.checkInVHost(b.VHost, item, func(v *vhostPlan) error {
		declaration, err := b.Spec()
		if err != nil {
			return err
		}
		source, hasSource := v.exchangesByName[b.Source]
		queue, hasDestination := v.queuesByName[b.Destination]
		if declaration.ToExchange {
			_, hasDestination = v.exchangesByName[b.Destination]
		}
		switch {
		case !hasDestination && !declaration.ToExchange && spec.IsReservedName(b.Destination):
			return errReservedName
		case !hasSource:
			return errors.New("the source " + notFoundSuffix)
		case !hasDestination:
			return errors.New("the destination " + notFoundSuffix)
		case !declaration.ToExchange && queue.Exclusive:
			return errors.New("the queue is exclusive to a connection")
		case !declaration.ToExchange && b.Source == "" && b.RoutingKey == b.Destination:
			return nil // every queue has this one
		}
		err = declaration.Check(v.spec.Name, source)
		if err == nil {
			v.bindings = append(v.bindings, declaration)
		}
		return err
	})
}
