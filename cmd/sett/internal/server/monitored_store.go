package server

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/internal/stall"
	"github.com/settmq/sett/storage"
)

// A monitoredStore is a single node's store, which reports when its writes are stalled.
type monitoredStore struct {
	*storage.Store
	monitor   stall.Monitor
	committed atomic.Bool // since the last probe
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
}

func openMonitoredStore(config storage.Config) (*monitoredStore, error) {
	store, err := storage.Open(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &monitoredStore{Store: store, cancel: cancel}
	s.tasks.Go(func() { s.monitor.Run(ctx) })
	s.tasks.Go(func() { s.runProbes(ctx, config.Dir) })
	return s, nil
}

// Commit implements store.Store.
func (s *monitoredStore) Commit(batch []store.Op) error {
	defer s.committed.Store(true)
	return s.monitor.Track(func() error { return s.Store.Commit(batch) })
}

// CheckWrites returns an error while a commit or a probe is stalled.
func (s *monitoredStore) CheckWrites() error {
	return s.monitor.Check("a write to the disk", stall.DefaultTimeout)
}

// runProbes syncs the directory while there are no commits, so that a stall is detected when idle too.
func (s *monitoredStore) runProbes(ctx context.Context, dir string) {
	for {
		select {
		case <-time.After(stall.ProbeInterval):
		case <-ctx.Done():
			return
		}
		if s.committed.Swap(false) {
			continue
		}
		// Only the duration matters: a write that has data reports its own error.
		_ = s.monitor.Track(func() error {
			_ = os.Chtimes(dir, time.Now(), time.Time{}) // a clean inode would not reach the disk
			return datadir.Sync(dir)
		})
	}
}

// Close stops the monitor and closes the store.
func (s *monitoredStore) Close() error {
	s.cancel()
	s.tasks.Wait()
	return s.Store.Close()
}
