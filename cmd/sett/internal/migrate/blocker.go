package migrate

import (
	"context"
	"fmt"
	"net/http"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/settmq/sett/cmd/sett/internal/remote"
)

// A blocker describes the message at the head of a source queue that Sett rejected. It is stored at the source,
// so that later runs can check it without increasing its delivery count.
type blocker struct {
	Size        int64  `json:"size"`
	UserID      string `json:"user_id"`
	QueueLength int64  `json:"queue_length"` // if the queue is now shorter, its head may be another message
}

// probeBlocker returns an error if Sett would still reject the message that b describes.
func (m *queueMove) probeBlocker(b blocker) error {
	if err := m.checkUserID(b.UserID); err != nil {
		return err
	}
	free, err := m.loadFreeCapacity(m.target)
	if err != nil {
		return err
	}
	if b.Size > free.bytes {
		return errFull
	}
	return m.probeSize(b.Size)
}

func (m *queueMove) saveBlocker(b blocker) error {
	return useChannel(m.sourceConn, func(ch *amqp.Channel) error {
		arguments := amqp.Table{"size": b.Size, "user_id": b.UserID, "queue_length": b.QueueLength}
		return ch.ExchangeDeclare(m.names.blocker, amqp.ExchangeFanout, true, false, true, false, arguments)
	})
}

// checkStoredBlocker reports an error if the message that stopped an earlier run would stop this one.
func (m *queueMove) checkStoredBlocker(ctx context.Context) error {
	var exchange struct{ Arguments blocker }
	path := remote.JoinPath("/api/exchanges", m.vhost, m.names.blocker)
	err := m.Source.API.Get(ctx, path, &exchange)
	if remote.ErrorStatus(err) == http.StatusNotFound {
		return nil
	} else if err != nil {
		return fmt.Errorf("at the source: %w", err)
	}
	if m.result.Before > 0 && m.result.Before >= exchange.Arguments.QueueLength {
		if err := m.probeBlocker(exchange.Arguments); err != nil {
			return fmt.Errorf("%w (if that message is gone, delete exchange '%s' at the source)", err, m.names.blocker)
		}
	}
	return m.Source.API.Delete(ctx, path)
}
