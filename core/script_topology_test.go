package core_test

import "github.com/settmq/sett/core/spec"

func (s *script) queue(c command) error {
	_, err := s.DeclareQueue(spec.Queue{
		Name: c.words[0], Durable: !c.has("transient"), Exclusive: c.has("exclusive"), AutoDelete: c.has("auto-delete"), Arguments: c.table(),
	})
	return err
}

func (s *script) exchange(c command) error {
	_, err := s.DeclareExchange(spec.Exchange{
		Name: c.words[0], Type: c.words[1],
		Durable: !c.has("transient"), AutoDelete: c.has("auto-delete"), Internal: c.has("internal"), Arguments: c.table(),
	})
	return err
}

func (s *script) bind(c command) error {
	spec := spec.Binding{
		Source: c.words[0], Destination: c.words[1], ToExchange: c.has("exchange"), RoutingKey: c.options["key"], Arguments: c.table("key"),
	}
	if c.name == "unbind" {
		return s.Unbind(spec)
	}
	_, err := s.Bind(spec)
	return err
}

func (s *script) delete(c command) (err error) {
	switch name := c.words[0]; {
	case c.has("exchange"):
		err = s.DeleteExchange(name, c.has("if-unused"))
	case c.has("policy"):
		err = s.VHost().DeletePolicy(name)
	default:
		_, err = s.DeleteQueue(name, c.has("if-unused"), c.has("if-empty"))
	}
	return err
}

func (s *script) policy(c command) error {
	_, err := s.VHost().PutPolicy(spec.Policy{
		Name: c.words[0], Pattern: c.words[1], ApplyTo: c.options["apply-to"], Priority: int64(c.number("priority", 0)),
		Definition: c.table("apply-to", "priority"),
	})
	return err
}
