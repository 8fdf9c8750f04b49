package fault

import (
	"errors"
	"math/rand/v2"

	amqp "github.com/rabbitmq/amqp091-go"
)

// subscribe hands each delivery from the first queue to handle.
func (l *oracle) subscribe(ch *channel, prefetch int, handle func(amqp.Delivery, id) error) error {
	deliveries, err := ch.consume(l.queues[0], prefetch)
	if err != nil {
		return err
	}
	for d := range deliveries {
		if err := handle(d, l.checkDelivery(l.queues[0], message{Body: d.Body, Redelivered: d.Redelivered})); err != nil {
			return err
		}
	}
	return errors.New("the consumer has ended")
}

// ack consumes over AMQP. It requeues some messages, and leaves others unacknowledged.
func (l *oracle) ack(life *brokerRun, r *rand.Rand) error {
	ch, err := life.dial()
	if err != nil {
		return err
	}
	return l.subscribe(ch, 500, func(d amqp.Delivery, i id) error {
		switch r.IntN(40) {
		case 0:
			return nil
		case 1:
			return d.Nack(false, true)
		}
		l.recordAckSent(i)
		return d.Ack(false)
	})
}

// reject has messages dead-lettered over AMQP, at once or after a backoff.
func (l *oracle) reject(life *brokerRun, r *rand.Rand) error {
	ch, err := life.dial()
	if err != nil {
		return err
	}
	return l.subscribe(ch, 5, func(d amqp.Delivery, _ id) error { return d.Reject(r.IntN(2) == 0) })
}

// relay takes messages from the first queue to the last, in transactions.
func (l *oracle) relay(life *brokerRun, r *rand.Rand) error {
	ch, err := life.dial()
	if err != nil {
		return err
	}
	if err := ch.Tx(); err != nil {
		return err
	}
	var ids []id
	return l.subscribe(ch, 100, func(d amqp.Delivery, i id) error {
		forward := func() error {
			return ch.Publish("", l.lastQueue(), false, false, amqp.Publishing{Body: d.Body, DeliveryMode: amqp.Persistent})
		}
		if len(ids) == 0 && r.IntN(4) == 0 {
			if err := errors.Join(forward(), d.Ack(false), ch.TxRollback()); err != nil {
				return err
			}
		}
		ids = append(ids, i)
		if err := errors.Join(forward(), d.Ack(false)); err != nil || len(ids) < 50 && r.IntN(20) > 0 {
			return err
		}
		l.updateStates(ids, func(f *messageState) { f.transaction = ids })
		if err := life.during(&life.transacting, ch.TxCommit); err != nil {
			return err
		}
		l.recordConfirmed(ids...)
		l.recordLeftQueue(l.queues[0], ids)
		ids = nil
		return nil
	})
}

// lease polls a queue over HTTP, and hands each batch to handle.
func (l *oracle) lease(life *brokerRun, r *rand.Rand, queue string, handle func([]message, []id) error) error {
	for {
		messages, err := life.poll(queue, 1+r.IntN(200), "20s")
		if err != nil {
			return err
		}
		var ids []id
		for _, m := range messages {
			ids = append(ids, l.checkDelivery(queue, m))
		}
		if len(ids) > 0 {
			if err := handle(messages, ids); err != nil {
				return err
			}
		}
	}
}

// poll acks over HTTP what reaches the last queue, but for some that it requeues or leaves unacknowledged.
func (l *oracle) poll(life *brokerRun, r *rand.Rand) error {
	return l.lease(life, r, l.lastQueue(), func(messages []message, ids []id) error {
		switch r.IntN(10) {
		case 0:
			return nil
		case 1:
			return life.settle(l.lastQueue(), "nack", messages, object{})
		}
		l.recordAckSent(ids...)
		err := life.settle(l.lastQueue(), "ack", messages, object{})
		if err == nil {
			l.recordRemoved(ids)
		}
		return err
	})
}

// deadLetterOverHTTP has messages dead-lettered over HTTP.
func (l *oracle) deadLetterOverHTTP(life *brokerRun, r *rand.Rand) error {
	return l.lease(life, r, l.queues[0], func(messages []message, ids []id) error {
		err := life.settle(l.queues[0], "nack", messages, object{"requeue": false})
		if err == nil {
			l.recordConfirmed(ids...)
			l.recordLeftQueue(l.queues[0], ids)
		}
		return err
	})
}

// move keeps emptying the first queue into the last.
func (l *oracle) move(life *brokerRun, _ *rand.Rand) error {
	for {
		ids := l.allConfirmed()
		err := life.during(&life.moving, func() error {
			return life.call("POST", queuePath(l.queues[0])+"/move", object{"to": l.lastQueue()}, nil)
		})
		if err != nil {
			return err
		}
		l.recordLeftQueue(l.queues[0], ids)
		life.waitForConfirms(100)
	}
}
