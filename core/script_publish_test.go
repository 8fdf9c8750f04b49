package core_test

import (
	"context"
	"math"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
)

// publish speaks only of what is out of the ordinary.
func (s *script) publish(c command) error {
	p := persistent()
	if c.has("transient") {
		p.DeliveryMode = 1
	}
	if ttl := c.duration(c.options["ttl"], -1); ttl >= 0 {
		p.Expiration = strconv.FormatInt(ttl.Milliseconds(), 10)
	}
	p.Priority = uint8(c.number("priority", 0))
	p.Headers = c.table("via", "ttl", "priority", "delay", "once")
	for _, body := range c.words[1:] {
		d, err := s.NewPublishRequest(c.options["via"], c.words[0], &p, []byte(body))
		require.NoError(s.t, err)
		d.Mandatory, d.Delay, d.IdempotencyKey = true, c.duration(c.options["delay"], 0), c.options["once"]
		if err := s.publishOne(&d, body); err != nil {
			return err
		}
	}
	return nil
}

func (s *script) publishOne(d *core.PublishRequest, body string) error {
	if s.tx != nil {
		return s.Stage(s.tx, d)
	}
	outcome, err := s.Publish(d, nil)
	switch {
	case err != nil:
	case outcome.Rejected:
		s.printLine("%s is refused", body)
	case outcome.Duplicate:
		s.printLine("%s is a duplicate", body)
	case outcome.Unroutable():
		s.printLine("%s is unroutable", body)
	}
	return err
}

func (s *script) begin(command) error {
	s.tx = new(core.Transaction)
	return nil
}

func (s *script) commit(command) error {
	unroutable, err := s.Commit(s.tx)
	s.tx = nil
	for _, m := range unroutable {
		s.printLine("%s is unroutable", m.Body())
	}
	return err
}

func (s *script) move(c command) error {
	result, err := s.Move(context.Background(), c.words[0], c.options["to"], int64(c.number("max", math.MaxInt)))
	if err == nil {
		s.printLine("%+v", result)
	}
	return err
}

func (s *script) purge(c command) error {
	count, err := s.Purge(c.words[0])
	s.printLine("purged %d", count)
	return err
}
