package perf

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// AMQP is the Broker for any AMQP 0-9-1 server. Each publisher and consumer has its own connection.
type AMQP struct {
	URL string
	TLS *tls.Config
}

type session struct {
	*amqp.Channel
	connection *amqp.Connection
	closed     chan *amqp.Error
}

func (a AMQP) openSession() (*session, error) {
	connection, err := amqp.DialConfig(a.URL, amqp.Config{
		TLSClientConfig: a.TLS.Clone(), Properties: amqp.Table{"connection_name": "sett perf"},
	})
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	s := &session{connection: connection}
	if s.Channel, err = connection.Channel(); err != nil {
		s.close()
		return nil, err
	}
	s.closed = s.NotifyClose(make(chan *amqp.Error, 1))
	return s, nil
}

// close has a one-second deadline, because the broker may have stopped reading.
func (s *session) close() { _ = s.connection.CloseDeadline(time.Now().Add(time.Second)) }

// resolveError returns the broker's reason for closing the channel if there is one, and otherwise err.
func (s *session) resolveError(err error) error {
	if !s.IsClosed() {
		return err
	}
	select {
	case reason := <-s.closed: // sent shortly after IsClosed becomes true
		if reason != nil {
			return reason
		}
	case <-time.After(time.Second):
	}
	return err
}

func (a AMQP) declareTopology(ctx context.Context, t topology) (created topology, err error) {
	s, err := a.openSession()
	if err != nil {
		return created, err
	}
	defer s.close()
	return t.declare(ctx,
		func(queue string) error {
			_, err := s.QueueDeclare(queue, true, false, false, false, t.arguments)
			return err
		},
		func() error { return s.ExchangeDeclare(t.exchange, t.exchangeType, false, false, false, false, nil) },
		func(b binding) error { return s.QueueBind(b.queue, b.key, t.exchange, false, nil) })
}

func (a AMQP) deleteTopology(_ context.Context, t topology) error {
	s, err := a.openSession()
	if err != nil {
		return err
	}
	defer s.close()
	if t.exchange != "" {
		err = s.ExchangeDelete(t.exchange, false, false)
	}
	for i := 0; err == nil && i < len(t.queues); i++ {
		_, err = s.QueueDelete(t.queues[i], false, false, false)
	}
	return err
}

func (a AMQP) newConsumer(_ context.Context, load Load, queue string, m *meter) (func(context.Context) error, error) {
	s, err := a.openSession()
	if err != nil {
		return nil, err
	}
	var deliveries <-chan amqp.Delivery
	if err = s.Qos(load.Prefetch, 0, false); err == nil {
		deliveries, err = s.Consume(queue, "", load.Prefetch == 0, false, false, false, nil)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return func(ctx context.Context) error {
		context.AfterFunc(ctx, s.close)
		for delivery := range deliveries {
			if err := m.recordDelivery(delivery.Body); err != nil {
				return err
			}
			if load.Prefetch > 0 {
				if err := delivery.Ack(false); err != nil {
					return s.resolveError(err)
				}
			}
		}
		return s.resolveError(errors.New("the broker cancelled a consumer"))
	}, nil
}

type amqpPublisher struct {
	*session
	meter            *meter
	exchange         string
	deliveryMode     uint8
	confirms         chan amqp.Confirmation // nil without confirms; its capacity is Load.Confirm
	unconfirmedCount int
}

func (a AMQP) newPublisher(_ context.Context, load Load, t topology, m *meter) (publisher, error) {
	s, err := a.openSession()
	if err != nil {
		return nil, err
	}
	p := &amqpPublisher{session: s, meter: m, exchange: t.exchange, deliveryMode: amqp.Transient}
	if load.Persistent {
		p.deliveryMode = amqp.Persistent
	}
	if load.Confirm > 0 {
		if err := s.Confirm(false); err != nil {
			s.close()
			return nil, err
		}
		p.confirms = s.NotifyPublish(make(chan amqp.Confirmation, load.Confirm))
	}
	return p, nil
}

func (p *amqpPublisher) publish(ctx context.Context, key string, body []byte) error {
	if err := p.PublishWithContext(ctx, p.exchange, key, false, false, amqp.Publishing{DeliveryMode: p.deliveryMode, Body: body}); err != nil {
		return p.resolveError(err)
	}
	p.meter.sent.Add(1)
	if p.confirms == nil {
		p.meter.published.Add(1)
		return nil
	}
	p.unconfirmedCount++
	return p.waitForConfirms(ctx, cap(p.confirms)-1)
}

func (p *amqpPublisher) flush(context.Context) error { return nil }

func (p *amqpPublisher) finish(ctx context.Context) error { return p.waitForConfirms(ctx, 0) }

// waitForConfirms counts the confirms that have arrived, and blocks while more than maxUnconfirmed are
// outstanding.
func (p *amqpPublisher) waitForConfirms(ctx context.Context, maxUnconfirmed int) error {
	for ; p.unconfirmedCount > maxUnconfirmed || len(p.confirms) > 0; p.unconfirmedCount-- {
		select {
		case confirm := <-p.confirms:
			if !confirm.Ack {
				return p.resolveError(errNacked)
			}
			p.meter.published.Add(1)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
