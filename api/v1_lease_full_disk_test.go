package api

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

// A fillableStore rejects every batch that adds a message while isFull is set.
type fillableStore struct {
	*storage.Store
	isFull        atomic.Bool
	rejectedCount atomic.Int64
}

func (s *fillableStore) Commit(batch []store.Op) error {
	for _, op := range batch {
		if _, isAppend := op.(store.Append); isAppend && s.isFull.Load() {
			s.rejectedCount.Add(1)
			return store.ErrNoSpace
		}
	}
	return s.Store.Commit(batch)
}

func TestNackOnFullDiskWaitsOrChangesNothing(t *testing.T) {
	opened, err := storage.Open(storage.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	store := &fillableStore{Store: opened}
	broker, err := core.Open(core.Config{Store: store})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, broker.Close())
		require.NoError(t, store.Close())
	})
	f := start(t, func(config *Config) { config.Broker = broker })
	f.broker = broker
	t.Cleanup(broker.Drain)
	f.withQueue("dead", nil).withQueue("jobs", newDeadLetterArguments("dead")).withTexts("jobs", "a", "b")
	leased := f.do("POST /v1/queues/jobs/consume?max=2", "").assertTexts("a", "b")

	// The first nack is applied before the disk is known to be full, so it waits for space.
	store.isFull.Store(true)
	waitForNack := f.startRequest("POST /v1/queues/jobs/nack", leased[:1].receipts(`"requeue":false`))
	testutil.WaitUntil(t, "the batch has been retried", func() bool { return store.rejectedCount.Load() >= 2 })

	f.do("POST /v1/queues/jobs/nack", leased[1:].receipts(`"requeue":false`)).assertProblem(503, "unavailable", "nothing was changed")
	store.isFull.Store(false)
	waitForNack().assertStatus(204)
	f.assertCounts("jobs", 0, 1, 0)
	f.assertCounts("dead", 1, 0, 0)
}
