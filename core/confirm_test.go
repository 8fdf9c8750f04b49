package core_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

// A publisher notes its confirms: + for each message that was accepted, and - for each refused.
type publisher struct {
	*fixture
	confirms *core.ConfirmTracker

	mu       sync.Mutex
	received strings.Builder
}

func newPublisher(r *fixture) *publisher {
	p := &publisher{fixture: r}
	p.confirms = core.NewConfirmTracker(p)
	return p
}

func (p *publisher) Confirm(_ *core.CallBatch, last uint64, count int, accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sign := "+"
	if p.received.Len()+count != int(last) {
		sign = "?"
	} else if !accepted {
		sign = "-"
	}
	p.received.WriteString(strings.Repeat(sign, count))
}

func (p *publisher) publish(queue string, count int) {
	for range count {
		p.send(p.newRequest(queue, persistent(), []byte("job")), p.confirms)
	}
	p.Flush()
}

// assertConfirms checks the confirms once every wait that the broker chooses is over.
func (p *publisher) assertConfirms(expected string) {
	p.t.Helper()
	p.advance(time.Second)
	p.assertConfirmsNow(expected)
}

func (p *publisher) assertConfirmsNow(expected string) {
	p.t.Helper()
	p.advance(0)
	p.mu.Lock()
	defer p.mu.Unlock()
	require.Equal(p.t, expected, p.received.String(), "confirms")
}

// blockCommitter leaves the committer stuck on a commit, so that it takes nothing more from the queues.
func (r *fixture) blockCommitter() {
	r.disk.blockCommits()
	_, err := r.DeclareQueue(spec.Queue{Name: "filler", Durable: true})
	require.NoError(r.t, err)
	r.advance(time.Second)
}

// Each case leaves one message, published with a pending confirm, in a state that only a sync makes safe.
func TestConfirmWaitsForTheSync(t *testing.T) {
	publishAs := func(change func(*core.PublishRequest)) func(*publisher) {
		return func(p *publisher) {
			d := p.newRequest("jobs", persistent(), nil)
			change(d)
			p.send(d, p.confirms)
		}
	}
	withKey := func(d *core.PublishRequest) { d.IdempotencyKey = "key" }
	settled := func(queue string, verdict core.Disposition) func(*publisher) {
		return func(p *publisher) {
			p.publish(queue, 1)
			p.Settle(p.getMessage(queue), verdict)
		}
	}
	for name, c := range map[string]struct {
		act  func(*publisher)
		kept string // the queue that has it in the end
	}{
		"ready":         {func(p *publisher) { p.publish("jobs", 1) }, "jobs"},
		"delivered":     {func(p *publisher) { p.publish("jobs", 1); p.getMessage("jobs") }, "jobs"},
		"delayed":       {publishAs(func(d *core.PublishRequest) { d.Delay = time.Minute }), "jobs"},
		"requeued":      {settled("jobs", core.Nacked), "jobs"},
		"backing off":   {settled("retried", core.Nacked), "retried"},
		"dead-lettered": {settled("jobs", core.Rejected), "dead"},
		"expired":       {func(p *publisher) { p.publish("brief", 1) }, "dead"},
		"moved": {func(p *publisher) {
			p.publish("jobs", 1)
			_, err := p.Move(context.Background(), "jobs", "dead", 1)
			require.NoError(p.t, err)
		}, "dead"},
		"acked in one of two queues": {func(p *publisher) {
			d, err := p.NewPublishRequest("amq.fanout", "", new(persistent()), nil)
			require.NoError(p.t, err)
			p.send(&d, p.confirms)
			p.Settle(p.getMessage("jobs"), core.Acked)
		}, "dead"},
		"acked in a transaction": {func(p *publisher) {
			p.publish("jobs", 1)
			var tx core.Transaction
			require.NoError(t, p.StageSettlement(&tx, p.getMessage("jobs"), core.Acked))
			require.NoError(p.t, p.Stage(&tx, p.newRequest("dead", persistent(), nil)))
			_, err := p.Commit(&tx)
			require.NoError(p.t, err)
		}, "dead"},
		"acked, with a key": {func(p *publisher) { publishAs(withKey)(p); p.Settle(p.getMessage("jobs"), core.Acked) }, ""},
		"a duplicate": {func(p *publisher) {
			d := p.newRequest("jobs", persistent(), nil)
			withKey(d)
			p.send(d, nil)
			publishAs(withKey)(p)
		}, "jobs"},
		"its queue deleted": {func(p *publisher) {
			p.publish("retried", 1)
			_, err := p.DeleteQueue("retried", false, false)
			require.NoError(p.t, err)
		}, ""},
	} {
		begin := func(r *fixture) *publisher {
			r.declare("dead", nil)
			r.declare("jobs", withDeadLetterQueue(field.Table{}))
			r.declare("brief", withDeadLetterQueue(field.Table{"x-message-ttl": 0}))
			r.declare("retried", field.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": 60_000})
			for _, queue := range []string{"jobs", "dead", "retried"} {
				r.markConsumed(queue)
			}
			r.bindToFanout("jobs")
			r.bindToFanout("dead")
			r.blockCommitter()
			p := newPublisher(r)
			c.act(p)
			p.assertConfirms("")
			r.disk.allowOneCommit()
			p.assertConfirms("")
			return p
		}
		t.Run(name+"/synced", func(t *testing.T) {
			runInFakeTime(t, func(t *testing.T, r *fixture) {
				p := begin(r)
				r.disk.allowOneCommit()
				p.assertConfirmsNow("+")
				r.crash()
				r.startAfter(time.Hour)
				require.Equal(t, int64(min(len(c.kept), 1)), r.VHost().Totals().Ready, "messages")
				if c.kept != "" {
					require.Equal(t, int64(1), r.getCounts(c.kept).Ready, c.kept)
				}
			})
		})
		t.Run(name+"/failed", func(t *testing.T) {
			runInFakeTime(t, func(_ *testing.T, r *fixture) {
				p := begin(r)
				r.disk.fail(errors.New("input/output error"))
				p.assertConfirms("-")
				<-r.broker.Done()
			})
		})
	}
}

func TestSettledMessageIsConfirmedAndNeverWritten(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("jobs", nil)
		var unacked []core.Delivery
		r.consume("jobs", 0, func(d core.Delivery, _ message.Message) { unacked = append(unacked, d) })
		p := newPublisher(r)
		p.publish("jobs", 3)
		r.Settle(unacked[1:], core.Acked)
		p.assertConfirmsNow("")
		r.Settle(unacked[:1], core.Acked)
		p.assertConfirmsNow("+++")
		r.advance(time.Second)
		appended, _ := r.disk.getEntryCounts()
		require.Zero(t, appended, "entries written")

		p.publish("jobs", 1) // and never acked
		r.advance(25 * time.Millisecond)
		p.assertConfirmsNow("++++")
	})
}

func TestConfirmsKeepTheirOrderAroundANack(t *testing.T) {
	runInFakeTime(t, func(_ *testing.T, r *fixture) {
		r.declare("jobs", nil)
		r.declare("full", field.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		r.blockCommitter()
		p := newPublisher(r)
		p.publish("jobs", 2)
		p.publish("full", 1)
		p.publish("nowhere", 1)
		p.publish("jobs", 1)
		p.assertConfirms("")
		r.disk.unblockCommits()
		p.assertConfirmsNow("++-++")
	})
}

func TestConfirmOfASyncedMessageDoesNotWaitForLaterOnes(t *testing.T) {
	runInFakeTime(t, func(_ *testing.T, r *fixture) {
		r.declare("jobs", nil)
		r.markConsumed("jobs")
		r.blockCommitter()
		p := newPublisher(r)
		r.send(r.newRequest("jobs", props.Properties{}, nil), p.confirms)
		p.publish("jobs", 100)
		p.assertConfirms("+")
		r.getMessage("jobs")
		r.Settle(r.getMessage("jobs"), core.Acked)
		p.assertConfirms("++")
		r.disk.unblockCommits()
		p.assertConfirmsNow(strings.Repeat("+", 101))
	})
}

func TestDrainConfirmsWhatHasBeenPublished(t *testing.T) {
	r := newFixture(t)
	r.declare("jobs", nil)
	r.consume("jobs", 0, func(core.Delivery, message.Message) {})
	p := newPublisher(r)
	p.publish("jobs", 1000)
	r.broker.Drain()
	p.mu.Lock()
	defer p.mu.Unlock()
	require.Equal(t, strings.Repeat("+", 1000), p.received.String(), "confirms")
}
