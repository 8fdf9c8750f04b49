package fault

import (
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A publisher numbers its messages on from one run of the broker to the next.
type publisher struct {
	*flow
	last     id
	previous []outgoing // the last batch, in a flow that repeats
}

type outgoing struct {
	id
	transient bool
	delay     time.Duration
}

// newMessage enters a new message in the ledgers.
func (p *publisher) newMessage(transient bool, delay time.Duration) outgoing {
	p.last.number++
	state := messageState{transient: transient, retried: p.repeats}
	if !p.ignoresDueTime {
		state.due = time.Now().Add(delay - time.Millisecond)
	}
	for _, l := range p.ledgers {
		l.recordSent(p.last, state)
	}
	return outgoing{p.last, transient, delay}
}

func (p *publisher) batch(r *rand.Rand) (batch []outgoing) {
	most := 40
	if p.archive {
		most = 4
	}
	for range 1 + r.IntN(most) {
		var delay time.Duration
		if p.delays {
			delay = time.Duration(r.Int64N(int64(longestDelay)))
		}
		batch = append(batch, p.newMessage(p.transients && r.IntN(10) == 0, delay))
	}
	if p.repeats {
		batch, p.previous = append(p.previous, batch...), batch
	}
	return batch
}

func (p *publisher) confirmed(life *brokerRun, m outgoing) {
	life.confirms.Add(1)
	for _, l := range p.ledgers {
		l.recordConfirmed(m.id)
	}
}

func (p *publisher) publishOverAMQP(life *brokerRun, r *rand.Rand) error {
	ch, err := life.dial()
	if err == nil {
		err = ch.Confirm(false)
	}
	for err == nil {
		life.waitWhileAtConfirmLimit()
		batch := p.batch(r)
		messages := make([]amqp.Publishing, len(batch))
		for i, m := range batch {
			messages[i] = amqp.Publishing{Body: m.body(), Priority: 1, Headers: amqp.Table{
				"x-delay": m.delay.Milliseconds(), "x-deduplication-header": m.String(),
			}}
			if p.isPersistent(m) {
				messages[i].DeliveryMode = amqp.Persistent
			}
		}
		if err = ch.send(p.exchange, "", messages, func(i int) { p.confirmed(life, batch[i]) }); p.archive {
			break
		}
	}
	return err
}

func (p *publisher) publishOverHTTP(life *brokerRun, r *rand.Rand) error {
	for {
		life.waitWhileAtConfirmLimit()
		batch := p.batch(r)
		messages := make([]object, len(batch))
		for i, m := range batch {
			messages[i] = p.object(m)
		}
		if err := life.publish(messages...); err != nil {
			return err
		}
		for _, m := range batch {
			p.confirmed(life, m)
		}
		if p.archive {
			return nil
		}
	}
}

func (p *publisher) isPersistent(m outgoing) bool { return !m.transient && !p.omitsDeliveryMode }

func (p *publisher) object(m outgoing) object {
	o := object{"exchange": p.exchange, "body": m.body(), "encoding": "base64", "persistent": p.isPersistent(m), "delay": m.delay.String()}
	if p.repeats {
		o["idempotency_key"] = m.String()
	}
	return o
}
