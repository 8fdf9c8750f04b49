// Package stall measures how long blocking operations, such as syncs, have been in progress.
package stall

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// DefaultTimeout is how long an operation may be in progress before it counts as stalled.
	DefaultTimeout = 4 * time.Second

	// ProbeInterval is how often a disk should be given a sync, so that it is measured while idle too.
	ProbeInterval = time.Second

	tickInterval = 100 * time.Millisecond
)

// A Monitor tracks operations in progress. The zero value is ready, and measures while Run runs.
//
// It counts time in ticks that the process has seen, so a pause of the whole process is no stall.
type Monitor struct {
	mu      sync.Mutex
	now     time.Duration
	nextID  uint64
	started map[uint64]time.Duration // by operation id
}

// Run advances the monitor's clock until ctx is done.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		m.mu.Lock()
		m.now += tickInterval
		m.mu.Unlock()
	}
}

// Track calls operation, which counts as in progress until it returns.
func (m *Monitor) Track(operation func() error) error {
	defer m.end(m.begin())
	return operation()
}

func (m *Monitor) begin() (id uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.started == nil {
		m.started = map[uint64]time.Duration{}
	}
	m.nextID++
	m.started[m.nextID] = m.now
	return m.nextID
}

func (m *Monitor) end(id uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.started, id)
}

// Longest returns the age of the oldest operation in progress, or zero if there is none.
func (m *Monitor) Longest() (age time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, started := range m.started {
		age = max(age, m.now-started)
	}
	return age
}

// Check returns an error that names subject if an operation has been in progress for timeout.
func (m *Monitor) Check(subject string, timeout time.Duration) error {
	if age := m.Longest(); age >= timeout {
		return fmt.Errorf("%s has been stalled for %v", subject, age)
	}
	return nil
}
