package core_test

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
)

// requeueRepeatedly raises the requeue counts of the messages at the head of a queue, without output.
func (s *script) requeueRepeatedly(c command) error {
	queue, count := c.words[0], c.number("count", 1)
	for range c.number("times", 1) {
		switch c.options["by"] {
		case "expiry":
			batch, err := s.Poll(context.Background(), queue, core.LeaseOptions{Max: count, Lease: time.Millisecond}, 0)
			require.NoError(s.t, err)
			require.Equal(s.t, count, len(batch), "leased messages")
			s.advance(time.Millisecond)
		case "fail":
			s.requeueHead(queue, count, core.Failed)
		default:
			s.requeueHead(queue, count, core.Nacked)
		}
	}
	return nil
}

// requeueHead gets count messages, and gives all of them one disposition.
func (r *fixture) requeueHead(queue string, count int, verdict core.Disposition) {
	var deliveries []core.Delivery
	for range count {
		deliveries = append(deliveries, r.getMessage(queue)...)
	}
	r.Settle(deliveries, verdict)
}

func (s *script) printTotals(c command) error {
	for _, queue := range c.words {
		info, err := s.VHost().Queue(queue)
		if err != nil {
			return err
		}
		s.printLine("%s: dead-lettered=%d dropped=%d", queue, info.Totals.DeadLettered, info.Totals.Dropped)
	}
	return nil
}
