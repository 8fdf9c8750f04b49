package core_test

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/spec"
)

const (
	stressPublishers = 3
	stressMessages   = 6000
)

// A stress sends messages round three queues from many goroutines, until each has been acked.
type stress struct {
	*fixture
	test      *testing.T
	ctx       context.Context
	acks      [stressMessages]atomic.Int32
	confirmed atomic.Int64
	pending   sync.WaitGroup // acks and confirms
}

func TestEveryMessageIsAckedOnceUnderContention(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	s := &stress{fixture: newFixture(t), test: t, ctx: ctx}
	s.declare("dead", nil)
	s.declare("jobs", withDeadLetterQueue(field.Table{"x-max-priority": 2, "x-delivery-limit": 2, "x-max-length": 400}))
	s.declare("slow", withDeadLetterQueue(field.Table{"x-delayed-retry-type": "failed", "x-delayed-retry-min": 1, "x-delivery-limit": 3}))
	s.pending.Add(2 * stressMessages)

	var actors sync.WaitGroup
	seed := uint64(0)
	act := func(step func(*core.Client, *rand.Rand) error, times int) {
		seed++
		c, random := s.connect(), rand.New(rand.NewPCG(seed, 0))
		actors.Go(func() {
			defer c.Close()
			for i := 0; i != times && ctx.Err() == nil; i++ {
				c.Begin()
				if err := step(c, random); err != nil && ctx.Err() == nil {
					t.Error(err)
				}
				c.Flush()
			}
		})
	}
	const forever = -1
	for i := range stressPublishers {
		act(s.publisher(i), stressMessages/stressPublishers)
	}
	for _, queue := range []string{"jobs", "jobs", "slow"} {
		act(s.consumer(queue), forever)
		act(s.poller(queue), forever)
	}
	act(s.redrive, forever)
	act(s.runAdminCalls, 100)

	s.pending.Wait()
	stop()
	actors.Wait()
	require.Equal(t, int64(stressMessages), s.confirmed.Load(), "accepted")
	require.Equal(t, core.QueueCounts{}, s.VHost().Totals().QueueCounts, "left in the queues")
	require.NoError(t, s.broker.Checkpoint())
	s.crash()
	s.start()
	require.Equal(t, core.QueueCounts{}, s.VHost().Totals().QueueCounts, "left on disk")
}

func (s *stress) Confirm(_ *core.CallBatch, _ uint64, count int, accepted bool) {
	if accepted {
		s.confirmed.Add(int64(count))
	}
	s.pending.Add(-count)
}

func (s *stress) acked(m message.Message) {
	if id := binary.BigEndian.Uint32(m.Body()); s.acks[id].Add(1) > 1 {
		s.test.Errorf("message %d was acked twice", id)
	} else {
		s.pending.Done()
	}
}

func (s *stress) publisher(first int) func(*core.Client, *rand.Rand) error {
	id, confirms := uint32(first), core.NewConfirmTracker(s)
	return func(c *core.Client, random *rand.Rand) error {
		p, body := persistent(), binary.BigEndian.AppendUint32(nil, id)
		id += stressPublishers
		p.Priority, p.DeliveryMode = uint8(random.IntN(3)), uint8(1+random.IntN(2))
		if random.IntN(10) == 0 {
			p.Expiration = "1"
		}
		d, err := c.NewPublishRequest("", []string{"jobs", "slow"}[random.IntN(2)], &p, body)
		if err != nil {
			return err
		}
		switch random.IntN(10) {
		case 0:
			d.Delay = time.Millisecond
		case 1:
			d.IdempotencyKey = string(body)
		}
		return send(c, &d, confirms)
	}
}

// consumer subscribes, settles some messages, and goes away with the rest.
func (s *stress) consumer(queue string) func(*core.Client, *rand.Rand) error {
	type delivered struct {
		core.Delivery
		message message.Message
	}
	const prefetch = 20
	return func(c *core.Client, random *rand.Rand) error {
		inbox := make(chan delivered, prefetch)
		consumer, err := c.Consume(queue, core.ConsumerOptions{Prefetch: prefetch}, receiver{
			deliver: func(d core.Delivery, m message.Message) { inbox <- delivered{d, m} },
		})
		for i := 0; i < 100 && err == nil; i++ {
			c.Flush()
			select {
			case <-s.ctx.Done():
				err = s.ctx.Err()
			case d := <-inbox:
				c.Begin()
				verdict := core.Disposition(max(random.IntN(8)-3, 0))
				if verdict == core.Acked {
					s.acked(d.message)
				}
				var tx core.Transaction
				if i%10 != 0 {
					c.Settle([]core.Delivery{d.Delivery}, verdict)
				} else if err = c.StageSettlement(&tx, []core.Delivery{d.Delivery}, verdict); err == nil {
					_, err = c.Commit(&tx)
				}
			}
		}
		for consumer.Cancel(&c.CallBatch); len(inbox) > 0; {
			c.Settle([]core.Delivery{(<-inbox).Delivery}, core.Failed)
		}
		return err
	}
}

// poller takes leases so short that they race with their acks.
func (s *stress) poller(queue string) func(*core.Client, *rand.Rand) error {
	return func(c *core.Client, random *rand.Rand) error {
		batch, err := c.Poll(s.ctx, queue, core.LeaseOptions{Max: 10, Lease: time.Duration(1+random.IntN(2000)) * time.Microsecond}, time.Minute)
		for _, l := range batch {
			var lost []string
			switch random.IntN(4) {
			case 0:
			case 1:
				_, err = c.NackLeases(queue, []string{l.Receipt}, nil)
			default:
				if lost, err = c.AckLeases(queue, []string{l.Receipt}); len(lost) == 0 {
					s.acked(l.Message)
				}
			}
		}
		if err != nil {
			return err
		}
		return c.Sync()
	}
}

func (s *stress) redrive(c *core.Client, _ *rand.Rand) error {
	waiting, err := c.Subscribe("dead", core.LeaseOptions{Max: 1, Lease: time.Minute})
	if err != nil {
		return err
	}
	batch, err := waiting.Next(s.ctx, time.Minute)
	waiting.Close()
	for _, l := range batch {
		_, err = c.NackLeases("dead", []string{l.Receipt}, nil)
	}
	if err == nil {
		_, err = c.Move(s.ctx, "dead", "", 100)
	}
	if err != nil {
		return err
	}
	return c.Sync()
}

// runAdminCalls takes the locks that an operator would, and changes nothing that matters.
func (s *stress) runAdminCalls(c *core.Client, random *rand.Rand) error {
	c.VHost().Queues()
	if _, _, err := c.Browse("jobs", "", 50); err != nil {
		return err
	}
	if _, err := c.DeclareQueue(spec.Queue{Name: "passing", Durable: true}); err != nil {
		return err
	}
	if _, err := c.DeleteQueue("passing", false, false); err != nil {
		return err
	}
	_, err := c.VHost().PutPolicy(spec.Policy{Name: "short", Pattern: "jobs", Definition: field.Table{"max-length": 50 + random.IntN(300)}})
	return err
}
