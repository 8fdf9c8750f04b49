// Package store is the contract between the engine and its storage: the Store interface, and the
// operations of a batch. The storage and cluster packages implement it without importing the engine.
package store

import (
	"errors"
	"fmt"

	"github.com/settmq/sett/core/message"
)

// A Store keeps records and messages on disk. The engine is its only writer.
//
// Commit is called from one goroutine at a time. The reading methods are called from any, also
// during a Commit, and only Recover waits for its sync. They see every batch whose Commit has returned.
//
// An entry that is not Persistent is kept like any other, but is gone once the store is reopened.
type Store interface {
	// Recover describes what the store holds, without reading a message.
	Recover() (RecoveredState, error)

	// Commit applies the operations in order and syncs them. After a crash either all of them
	// have happened or none. An error that wraps ErrNoSpace means that nothing was applied and
	// the batch may be offered again; any other leaves the store unusable.
	Commit(batch []Op) error

	// Read returns the live entries of a subqueue from a sequence number on, in order and without
	// gaps: at least one if there is any, and then more up to about maxBytes of messages.
	// An entry whose message is large comes without it; see Load.
	// If the first of them cannot be read, the error is a *CorruptionError.
	Read(lane SubqueueID, from uint64, maxBytes int) ([]Entry, error)

	// Load returns the large message of a live entry, or a *CorruptionError.
	Load(lane SubqueueID, seq uint64) (message.Message, error)

	// ReadDue returns the entries in a delay index whose At lies between from and until inclusive,
	// ordered by At and Seq, up to about maxBytes of messages. A corrupt one has only those two.
	// next is the At of the first entry after them, or Never.
	ReadDue(shelf DelayIndexID, from, until Instant, maxBytes int) (due []Entry, next Instant, err error)

	// LookupDedupKey returns the wall-clock time at which an idempotency key expires, or zero if it is unknown.
	LookupDedupKey(key KeyDigest) (until Instant, err error)

	// Alarm returns why the store should be given no new messages, or returns nil. It is cheap.
	Alarm() error
}

// ErrNoSpace is a Commit that the disk has no space for.
var ErrNoSpace = errors.New("no space for the commit")

// ErrFailed is wrapped by Commit and Alarm once the store has failed permanently. It can fail in
// the background, so that Alarm is the first to say so. Reopening it recovers what was committed.
var ErrFailed = errors.New("storage has failed")

// A CorruptionError reports live entries that cannot be read: Count of them, with Bytes of body,
// from the sequence number asked for up to but excluding Next.
type CorruptionError struct {
	Next         uint64
	Count, Bytes int64
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("%d stored messages are corrupt", e.Count)
}

// A SubqueueID names one first-in, first-out sequence of entries: those of one priority in one queue.
type SubqueueID uint64

// A DelayIndexID names one set of entries that wait, in order of time, until they are due.
type DelayIndexID uint64

// A KeyDigest is the hash of an idempotency key and its scope.
type KeyDigest [16]byte

// A RecordKey names one small record: a queue, a binding, a user.
type RecordKey struct {
	Kind byte
	ID   uint64
}

// An Entry is one message in a subqueue or a delay index.
type Entry struct {
	Seq          uint64  // rises within a subqueue, with gaps; unique in a delay index
	At           Instant // when it was enqueued; in a delay index, when it is due
	Expires      Instant // from the message's own time to live, or zero
	Size         uint32  // of the body
	RequeueCount uint32  // how often a consumer has requeued it
	Persistent   bool
	Message      message.Message
}

// A RecoveredState is what a store holds. Empty subqueues and delay indexes are left out.
type RecoveredState struct {
	Records      []PutRecord // ordered by Kind, then ID
	Subqueues    map[SubqueueID]SubqueueSummary
	DelayIndexes map[DelayIndexID]int64 // the number of entries in each
}

// A SubqueueSummary counts a subqueue's live entries and their Size.
type SubqueueSummary struct {
	Count, Bytes int64
	Next         uint64 // above every sequence number that the subqueue's blocks hold
}

const priorityBits = 8

// NewSubqueueID returns the id of a queue's subqueue for one priority.
func NewSubqueueID(queue uint64, priority byte) SubqueueID {
	return SubqueueID(queue<<priorityBits | uint64(priority))
}

// QueueID returns the id of the queue that the subqueue belongs to.
func (id SubqueueID) QueueID() uint64 { return uint64(id >> priorityBits) }

// Priority returns the priority of the subqueue's messages.
func (id SubqueueID) Priority() byte { return byte(id) }
