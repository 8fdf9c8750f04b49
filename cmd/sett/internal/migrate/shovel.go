package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errFull = errors.New("it is at its length limit in Sett; run it again when there is room")

// shovelMessages moves the result.Before messages that were counted at the start: first the holding queue's,
// then the source queue's. After an interrupt it completes the current batch, so that no message is duplicated.
func (m *queueMove) shovelMessages(ctx context.Context) error {
	publisher, err := m.openTargetPublisher(m.target, m.result)
	if err != nil {
		return err
	}
	defer publisher.close()
	consumer, err := m.openSourceConsumer(m.source)
	if err != nil {
		return fmt.Errorf("at the source: %w", err)
	}
	defer consumer.Close()

	for hasHeld := m.holdingQueues[m.names.holding]; ; hasHeld = true {
		if hasHeld {
			if err := m.drainHoldingQueue(ctx, publisher); err != nil {
				return err
			}
		}
		nearLimit, err := m.drainQueue(ctx, consumer, publisher)
		if len(nearLimit) == 0 {
			return err
		}
		// Store these at the source without waiting for Sett: if the run were killed meanwhile, the requeue
		// could exceed their delivery limit.
		if err := m.moveToHoldingQueue(nearLimit); err != nil {
			m.mayHaveDeadLetters = true
			return err
		}
	}
}

func (m *queueMove) drainHoldingQueue(ctx context.Context, publisher *targetPublisher) error {
	consumer, err := m.openSourceConsumer(&queue{Name: m.names.holding, Type: "quorum", Ready: m.source.Ready, ReadyBytes: m.source.ReadyBytes})
	if err != nil {
		return fmt.Errorf("at the source: %w", err)
	}
	defer consumer.Close()
	_, err = m.drainQueue(ctx, consumer, publisher)
	return err
}

// drainQueue forwards batches until the consumer's queue is empty. It stops at a batch that is near the source's
// delivery limit, and returns that batch unacknowledged.
func (m *queueMove) drainQueue(ctx context.Context, consumer *sourceConsumer, publisher *targetPublisher) (nearLimit []amqp.Delivery, err error) {
	isHoldingQueue := consumer.source != m.source
	for m.result.Moved < m.result.Before {
		if ctx.Err() != nil {
			return nil, errInterrupted
		}
		free, err := m.loadFreeCapacity(m.target)
		if err != nil {
			return nil, err
		}
		batch, err := consumer.receiveBatch(min(m.result.Before-m.result.Moved, free.messages))
		if err != nil {
			m.mayHaveDeadLetters = true
			return nil, fmt.Errorf("at the source: %w", err)
		}
		if len(batch) == 0 {
			break
		}
		isNearLimit := !isHoldingQueue && slices.ContainsFunc(batch, m.isNearLimit)
		for i := range batch {
			if isHoldingQueue {
				decodeHeld(&batch[i])
			} else if batch[i].Redelivered && m.source.isQuorum() {
				delete(batch[i].Headers, deliveryCountHeader)
			}
		}
		if isNearLimit {
			return batch, nil
		}
		if unconfirmed, err := publisher.forwardBatch(batch, free); err != nil {
			m.requeue(consumer, unconfirmed)
			return nil, err
		}
	}
	if _, err := consumer.countReady(); err != nil { // the last acks may not have arrived
		return nil, fmt.Errorf("at the source: %w", err)
	}
	return nil, nil
}

// requeue nacks deliveries at the source, preserving their order. None of them is near its delivery limit.
func (m *queueMove) requeue(consumer *sourceConsumer, deliveries []amqp.Delivery) {
	if len(deliveries) == 0 {
		return
	}
	m.rejected = &blocker{Size: int64(len(deliveries[0].Body)), UserID: deliveries[0].UserId}
	var err error
	if ownCount := len(deliveries); consumer.source.isQuorum() && m.Source.isRabbitMQ() {
		deliveries, err = consumer.receiveRequeued(deliveries)
		if err == nil && consumer.source == m.source && slices.ContainsFunc(deliveries[ownCount:], m.isNearLimit) {
			if err = m.moveToHoldingQueue(deliveries); err == nil {
				return
			}
		}
	}
	if err == nil {
		err = deliveries[len(deliveries)-1].Nack(true, true)
	}
	if err == nil {
		_, err = consumer.countReady()
	}
	if err != nil { // closing the channel requeues them
		m.mayHaveDeadLetters = true
	}
}

// loadFreeCapacity queries Sett for each batch, because a drop-head queue confirms a publish even when it
// overflows.
func (v *vhostMigration) loadFreeCapacity(target *queue) (capacity, error) {
	if target.settings.limit("expires") != unlimited {
		if err := v.renewTarget(target); err != nil {
			return capacity{}, err
		}
	}
	if !target.hasLengthLimit() {
		return capacity{unlimited, unlimited}, nil
	}
	current, err := v.Target.loadQueue(v.abortCtx, target.VHost, target.Name)
	if err == nil && current.freeCapacity().messages <= 0 {
		err = errFull
	}
	return current.freeCapacity(), err
}

// renewTarget restarts the queue's x-expires timer, which publishing does not.
func (v *vhostMigration) renewTarget(target *queue) error {
	if _, err := inspectQueue(v.targetConn, target.Name); err != nil {
		return fmt.Errorf("in Sett: %w", err)
	}
	return nil
}
