package core_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
)

// formatDelivery is a message's body, with a star if it is redelivered.
func formatDelivery(m message.Message, redelivered bool) string {
	if redelivered {
		return string(m.Body()) + "*"
	}
	return string(m.Body())
}

func (s *script) printList(queue string, labels []string) {
	s.printLine("%s: %s", queue, cmp.Or(strings.Join(labels, " "), "empty"))
}

func (s *script) received(by string, d core.Delivery, m message.Message) {
	s.printLine("%s <- %s", by, formatDelivery(m, d.Redelivered()))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unacked = append(s.unacked, unacked{d, string(m.Body())})
}

// takeUnacked returns the deliveries with the given bodies, in that order, or else all.
func (s *script) takeUnacked(bodies []string) (deliveries []core.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bodies == nil {
		for _, u := range s.unacked {
			bodies = append(bodies, u.body)
		}
	}
	for _, body := range bodies {
		i := slices.IndexFunc(s.unacked, func(u unacked) bool { return u.body == body })
		if i < 0 {
			s.t.Fatalf("%s has not been delivered", body)
		}
		deliveries = append(deliveries, s.unacked[i].Delivery)
		s.unacked = slices.Delete(s.unacked, i, i+1)
	}
	return deliveries
}

func (s *script) subscribe(c command) error {
	name := c.words[1]
	options := core.ConsumerOptions{Prefetch: c.number("prefetch", 0), Exclusive: c.has("exclusive"), Arguments: c.table("prefetch")}
	consumer, err := s.Consume(c.words[0], options, receiver{
		deliver:   func(d core.Delivery, m message.Message) { s.received(name, d, m) },
		cancelled: func(why error) { s.printLine("%s is cancelled: %v", name, why) },
	})
	if err == nil {
		s.consumers[name] = consumer
	}
	return err
}

func (s *script) cancel(c command) error {
	s.consumers[c.words[0]].Cancel(&s.CallBatch)
	return nil
}

func (s *script) prefetch(c command) error {
	s.consumers[c.words[0]].SetPrefetch(&s.CallBatch, c.number("to", 0))
	return nil
}

func (s *script) get(c command) error {
	for range c.number("count", 1) {
		d, m, _, err := s.Get(c.words[0], false)
		if err != nil {
			return err
		}
		if m == nil {
			s.printList(c.words[0], nil)
			break
		}
		s.received("get", d, m)
		if c.has("inspect") {
			s.printDetails(m)
		}
	}
	return nil
}

func (s *script) drain(c command) error {
	for _, queue := range c.words {
		var labels []string
		for {
			d, m, _, err := s.Get(queue, false)
			if err != nil {
				return err
			}
			if m == nil {
				break
			}
			labels = append(labels, formatDelivery(m, d.Redelivered()))
			s.Settle([]core.Delivery{d}, core.Acked)
		}
		s.printList(queue, labels)
	}
	return nil
}

func (s *script) newSettleCommand(verdict core.Disposition) func(command) error {
	return func(c command) error {
		deliveries := s.takeUnacked(c.words)
		if s.tx != nil {
			return s.StageSettlement(s.tx, deliveries, verdict)
		}
		s.Settle(deliveries, verdict)
		return nil
	}
}

func (s *script) lease(c command) error {
	options := core.LeaseOptions{Max: c.number("max", 1), Lease: c.duration(c.options["for"], 30*time.Second)}
	batch, err := s.Poll(context.Background(), c.words[0], options, c.duration(c.options["wait"], 0))
	if err != nil {
		return err
	}
	var names []string
	for _, l := range batch {
		name := fmt.Sprintf("%s#%d", l.Message.Body(), l.Attempt)
		names, s.receipts[name] = append(names, name), l.Receipt
	}
	s.printList(c.words[0], names)
	return nil
}

func (s *script) settleLeases(c command) (err error) {
	queue, names := c.words[0], c.words[1:]
	var receipts, lost []string
	for _, name := range names {
		receipts = append(receipts, cmp.Or(s.receipts[name], name))
	}
	switch c.name {
	case "lease-ack":
		lost, err = s.AckLeases(queue, receipts)
	case "lease-reject":
		lost, err = s.DeadLetterLeases(queue, receipts)
	case "lease-extend":
		lost, err = s.ExtendLeases(queue, receipts, c.duration(c.options["for"], 0))
	default:
		var delay *time.Duration
		if text := c.options["delay"]; text != "" {
			delay = new(c.duration(text, 0))
		}
		lost, err = s.NackLeases(queue, receipts, delay)
	}
	for _, receipt := range lost {
		s.printLine("%s is lost", names[slices.Index(receipts, receipt)])
	}
	return err
}
