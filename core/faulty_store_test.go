package core_test

import (
	"cmp"
	"errors"
	"sync"

	"github.com/settmq/sett/core/store"
)

var errPowerCut = errors.New("the power is cut")

// A faultyStore is a real store whose commits a test can hold up, fail and count.
type faultyStore struct {
	store.Store

	mu         sync.Mutex
	held       chan struct{}
	full       bool
	failure    error
	unreadable func(seq uint64) error
	appended   int // entries
	read       int // entries
}

func (d *faultyStore) Commit(batch []store.Op) error {
	d.mu.Lock()
	held := d.held
	d.mu.Unlock()
	if held != nil {
		<-held
	}

	d.mu.Lock()
	err := d.failure
	for _, op := range batch {
		if op, ok := op.(store.Append); ok && d.full {
			err = cmp.Or(err, store.ErrNoSpace)
		} else if ok {
			d.appended += len(op.Entries)
		}
	}
	d.mu.Unlock()
	if err != nil {
		return err
	}
	return d.Store.Commit(batch)
}

func (d *faultyStore) Read(lane store.SubqueueID, from uint64, maxBytes int) ([]store.Entry, error) {
	entries, err := d.Store.Read(lane, from, maxBytes)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unreadable != nil && len(entries) > 0 {
		if err := d.unreadable(entries[0].Seq); err != nil {
			return nil, err
		}
		entries = entries[:1] // the next may be unreadable
	}
	d.read += len(entries)
	return entries, err
}

func (d *faultyStore) Alarm() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if errors.Is(d.failure, store.ErrFailed) {
		return d.failure
	}
	return d.Store.Alarm()
}

// blockCommits makes commits wait, unwritten, until release.
func (d *faultyStore) blockCommits() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held = make(chan struct{})
}

// allowOneCommit lets the waiting commit through, and holds the next.
func (d *faultyStore) allowOneCommit() { d.held <- struct{}{} }

func (d *faultyStore) unblockCommits() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.held != nil {
		close(d.held)
		d.held = nil
	}
}

// fail refuses every commit from now on, also one that is being held.
func (d *faultyStore) fail(err error) {
	d.mu.Lock()
	d.failure = err
	d.mu.Unlock()
	d.unblockCommits()
}

// setFull says whether there is no space for a commit that adds to a subqueue.
func (d *faultyStore) setFull(full bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = full
}

// injectReadError makes reading an entry fail with the error that unreadable returns for it.
func (d *faultyStore) injectReadError(unreadable func(seq uint64) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unreadable = unreadable
}

// getEntryCounts returns how many entries have been written to subqueues, and read from them.
func (d *faultyStore) getEntryCounts() (appended, read int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.appended, d.read
}
