package migrate

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// Limits on the deliveries that are unacknowledged at the source. They bound memory use, and the number of
	// duplicates that a killed run can leave.
	maxBatchMessages = 1000
	maxBatchBytes    = 64 << 20

	// idleTimeout is how long a consumer waits for messages that were counted as ready but may have expired
	// since.
	idleTimeout = 5 * time.Second

	consumerTag         = "sett-migrate"
	deliveryCountHeader = "x-delivery-count"
)

// A sourceConsumer receives messages from a source queue. It consumes one batch at a time and cancels before it
// acks, so the source never prefetches a message that would be requeued unprocessed.
type sourceConsumer struct {
	*amqp.Channel
	source    *queue
	batchSize int64
}

func (v *vhostMigration) openSourceConsumer(source *queue) (c *sourceConsumer, err error) {
	c = &sourceConsumer{source: source, batchSize: maxBatchMessages}
	if source.Ready > 0 {
		c.batchSize = min(max(maxBatchBytes/(source.ReadyBytes/source.Ready+1), 1), maxBatchMessages)
	}
	c.Channel, err = v.sourceConn.Channel()
	return c, err
}

// countReady returns the queue's ready count. The round trip also guarantees that the queue has received the
// channel's earlier acks and nacks.
func (c *sourceConsumer) countReady() (int64, error) {
	live, err := c.QueueDeclarePassive(c.source.Name, false, false, false, false, nil)
	return int64(live.Messages), err
}

// receiveBatch returns up to limit messages, or none if the queue is empty.
func (c *sourceConsumer) receiveBatch(limit int64) ([]amqp.Delivery, error) {
	readyCount, err := c.countReady()
	count := int(min(limit, c.batchSize, readyCount))
	switch {
	case err != nil || count <= 0:
		return nil, err
	case c.source.AutoDelete: // cancelling a consumer would delete it
		return c.getBatch(count)
	}
	return c.consumeBatch(count, count)
}

func (c *sourceConsumer) getBatch(count int) (batch []amqp.Delivery, err error) {
	for size := 0; len(batch) < count && size < maxBatchBytes; {
		d, ok, err := c.Get(c.source.Name, false)
		if !ok {
			return batch, err
		}
		batch = append(batch, d)
		size += len(d.Body)
	}
	return batch, nil
}

func (c *sourceConsumer) consumeBatch(count, prefetch int) (batch []amqp.Delivery, err error) {
	if err := c.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := c.Consume(c.source.Name, consumerTag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	for isIdle := false; len(batch) < count && !isIdle; {
		select {
		case d, ok := <-deliveries:
			if !ok {
				return nil, errors.New("the connection was lost, or the queue was deleted")
			}
			batch = append(batch, d)
		case <-time.After(idleTimeout):
			isIdle = true
		}
	}
	if err := c.Cancel(consumerTag, false); err != nil {
		return nil, err
	}
	for d := range deliveries {
		batch = append(batch, d)
	}
	return batch, nil
}

// receiveRequeued appends to pending the messages that were requeued earlier. RabbitMQ's quorum queues requeue
// behind those, so order is preserved only if all of them are requeued together.
func (c *sourceConsumer) receiveRequeued(pending []amqp.Delivery) ([]amqp.Delivery, error) {
	for len(pending) < maxBatchMessages && pending[len(pending)-1].Redelivered {
		if readyCount, err := c.countReady(); err != nil || readyCount == 0 {
			return pending, err
		}
		next, err := c.consumeBatch(1, len(pending)+1) // a consumer tag's prefetch count includes its unacknowledged deliveries
		if len(next) == 0 {
			return pending, err
		}
		pending = append(pending, next...)
	}
	return pending, nil
}
