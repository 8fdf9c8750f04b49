package spec

import (
	"maps"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
)

// A Queue is the declaration of a queue.
type Queue struct {
	Name       string
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	Arguments  field.Table
}

// Check returns an error unless the queue could be declared in an empty virtual host named vhost.
func (s Queue) Check(vhost string) error {
	if err := CheckName("queue", s.Name); err != nil {
		return err
	}
	if err := CheckUnreserved("queue", s.Name); err != nil {
		return err
	}
	subject := Describe(vhost, "queue", s.Name)
	if err := checkArguments(queueArguments, s.Arguments, subject); err != nil {
		return err
	}
	if s.Arguments["x-dead-letter-routing-key"] != nil && s.Arguments["x-dead-letter-exchange"] == nil {
		return errcode.Errorf(errcode.Invalid, "invalid arg 'x-dead-letter-routing-key' for %s: it needs 'x-dead-letter-exchange'", subject)
	}
	if s.Type() == "quorum" && !s.canBeQuorum() {
		return errcode.Errorf(errcode.Invalid, "invalid property for %s: a quorum queue is named and durable, and neither exclusive nor auto-delete", subject)
	}
	return checkRetry(s.Arguments, subject)
}

// Type returns "classic" or "quorum".
func (s Queue) Type() string {
	if kind, ok := s.Arguments["x-queue-type"].(string); ok {
		return kind
	}
	return "classic"
}

// PolicyTarget returns the value of Policy.ApplyTo that selects queues of this type.
func (s Queue) PolicyTarget() PolicyTarget { return PolicyTarget(s.Type() + "_queues") }

func (s Queue) canBeQuorum() bool { return s.Name != "" && s.Durable && !s.Exclusive && !s.AutoDelete }

// WithVHostDefaults returns s with the default queue type of vhost applied. It does not modify s.Arguments.
func (s Queue) WithVHostDefaults(vhost VHost) Queue {
	if kind := vhost.DefaultQueueType; kind == "quorum" && s.canBeQuorum() && s.Arguments["x-queue-type"] == nil {
		arguments := field.Table{"x-queue-type": kind}
		maps.Copy(arguments, s.Arguments)
		s.Arguments = arguments
	}
	return s
}

// CheckEquivalent returns a Conflict error unless s is an equivalent redeclaration of current.
func (s Queue) CheckEquivalent(vhost string, current Queue) error {
	check := equivalenceCheck{subject: Describe(vhost, "queue", s.Name)}
	check.compare("exclusive", s.Exclusive, current.Exclusive)
	check.compare("durable", s.Durable && !s.Exclusive, current.Durable && !current.Exclusive)
	check.compare("auto_delete", s.AutoDelete, current.AutoDelete)
	check.compare("x-queue-type", s.Type(), current.Type())
	for _, a := range queueArguments {
		if a.name != "x-queue-type" && a.name != "x-consumer-timeout" { // RabbitMQ does not compare the timeout
			check.compare(a.name, s.Arguments[a.name], current.Arguments[a.name])
		}
	}
	return check.err
}
