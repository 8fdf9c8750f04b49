package core

import (
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
)

// Users returns the user directory, for authentication and listing. Change it only through ChangeUsers.
func (b *Broker) Users() *access.Directory { return b.catalog.users }

// ChangeUsers runs changes to users, permissions and tokens, applies them to open connections and consumers,
// and waits until they are synced.
func (b *Broker) ChangeUsers(change func(*access.Directory) error) error {
	err := change(b.catalog.users)
	calls := b.NewCallBatch()
	b.enforceAccess(calls)
	b.commits.syncRecords(calls)
	if syncErr := calls.Sync(); err == nil {
		return syncErr
	}
	return err
}

// enforceAccess disconnects the clients and cancels the consumers that have lost a permission that they need.
func (b *Broker) enforceAccess(calls *CallBatch) {
	b.catalog.invalidateRoutes()
	for c, connection := range b.connections.snapshot() {
		if err := c.checkVHostAccess(); err != nil {
			connection.Disconnect(err.Error())
		}
	}
	b.forEachQueue(calls, func(q *Queue) { q.cancelConsumersLocked(calls, (*Consumer).checkAccess) })
}

func (c *Consumer) checkAccess() error {
	switch q := c.queue; {
	case q.role == roleDeclared:
		return c.client.checkPermission(access.Read, "queue", q.spec.Name)
	case q.watchedExchange != "":
		return c.client.checkPermission(access.Read, "exchange", q.watchedExchange)
	default:
		return c.client.checkVHostAccess()
	}
}

// userSaver passes the user directory's records to the commitScheduler.
type userSaver struct{ broker *Broker }

func (s userSaver) NewID() uint64 { return s.broker.newID() }

func (s userSaver) Put(id uint64, value []byte) {
	s.broker.commits.addRecordOp(s.broker.NewCallBatch(), store.PutRecord{Key: store.RecordKey{Kind: record.KindUser, ID: id}, Value: value})
}

func (s userSaver) Delete(id uint64) {
	s.broker.commits.deleteRecord(s.broker.NewCallBatch(), record.KindUser, id)
}
