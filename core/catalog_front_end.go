package core

import (
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
)

// MaxFrontEndRecordSize is the maximum size in bytes of a front-end record's key and value together.
const MaxFrontEndRecordSize = 64 << 10

// FrontEndRecords is the durable key-value state of one front end, such as its sessions or subscriptions.
// The engine does not interpret the values. They are held in memory, replicated, and included in backups.
// It is safe for concurrent use.
//
// A change is visible at once, and durable when Sync of its CallBatch returns. Changes within one
// [CallBatch.RunAtomically] are committed together with each other and with the declarations and bindings
// made there. They are not atomic with publishes, because records bypass messages on a full disk.
type FrontEndRecords struct {
	broker   *Broker
	frontEnd string
}

// A frontEndTable holds the records of all front ends. The zero value is empty.
type frontEndTable struct {
	mu      sync.Mutex
	entries map[string]map[string]frontEndEntry // by front end, then by key
}

type frontEndEntry struct {
	id    uint64
	value []byte
}

// FrontEndRecords returns the records of the front end of that name, which is stored and must not change.
func (b *Broker) FrontEndRecords(frontEnd string) FrontEndRecords {
	return FrontEndRecords{b, frontEnd}
}

// Put stores a copy of value under key. It returns an Unavailable error while a member of the cluster
// runs a version that could not read the record.
func (r FrontEndRecords) Put(calls *CallBatch, key string, value []byte) error {
	switch size := len(key) + len(value); {
	case !utf8.ValidString(r.frontEnd) || !utf8.ValidString(key):
		return errcode.Errorf(errcode.Invalid, "invalid record of front end %q with key %q: both must be UTF-8", r.frontEnd, key)
	case size > MaxFrontEndRecordSize:
		return errcode.Errorf(errcode.TooLarge, "record of front end %q is too large: size=%d, limit=%d", r.frontEnd, size, MaxFrontEndRecordSize)
	case !r.broker.Supports(store.FeatureIDCounter):
		return errcode.Errorf(errcode.Unavailable, "records of front end %q need feature version %d: upgrade all nodes", r.frontEnd, store.FeatureIDCounter)
	}
	table := &r.broker.catalog.frontEnds
	table.mu.Lock()
	defer table.mu.Unlock()
	entry, exists := table.entries[r.frontEnd][key]
	if !exists {
		entry.id = r.broker.newID()
	}
	entry.value = slices.Clone(value)
	table.setLocked(r.frontEnd, key, entry)
	r.broker.commits.putRecord(calls, record.KindFrontEnd, entry.id, record.FrontEnd{FrontEnd: r.frontEnd, Key: key, Value: value})
	return nil
}

// Delete removes the record with key, and reports whether there was one.
func (r FrontEndRecords) Delete(calls *CallBatch, key string) (found bool) {
	table := &r.broker.catalog.frontEnds
	table.mu.Lock()
	defer table.mu.Unlock()
	entry, found := table.entries[r.frontEnd][key]
	if !found {
		r.broker.commits.syncRecords(calls) // an earlier deletion may not be synced yet
		return false
	}
	delete(table.entries[r.frontEnd], key)
	r.broker.commits.deleteRecord(calls, record.KindFrontEnd, entry.id)
	return true
}

// List returns a copy of all values, by key.
func (r FrontEndRecords) List() map[string][]byte {
	table := &r.broker.catalog.frontEnds
	table.mu.Lock()
	defer table.mu.Unlock()
	values := make(map[string][]byte, len(table.entries[r.frontEnd]))
	for key, entry := range table.entries[r.frontEnd] {
		values[key] = slices.Clone(entry.value)
	}
	return values
}

func (t *frontEndTable) setLocked(frontEnd, key string, entry frontEndEntry) {
	if t.entries == nil {
		t.entries = map[string]map[string]frontEndEntry{}
	}
	if t.entries[frontEnd] == nil {
		t.entries[frontEnd] = map[string]frontEndEntry{}
	}
	t.entries[frontEnd][key] = entry
}
