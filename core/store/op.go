package store

// An Op is one logical change to a Store. A batch of them is plain data, so it can be replicated.
// An operation on something that is not there does nothing, unless its comment says otherwise.
type Op interface{ op() }

// PutRecord creates or replaces a record.
type PutRecord struct {
	Key   RecordKey
	Value []byte
}

// DeleteRecord removes a record.
type DeleteRecord struct{ Key RecordKey }

// Append adds entries to the end of a subqueue, creating it if need be. Their sequence numbers rise,
// and lie above all that the subqueue holds.
type Append struct {
	Subqueue SubqueueID
	Entries  []Entry
}

// Settle removes the entries of a subqueue that lie in any of the spans, which come in any order.
type Settle struct {
	Subqueue SubqueueID
	Spans    []Span
	Atomic   bool // part of an atomic operation such as a move, so it must not be committed before the rest
}

// A Span is the sequence numbers from From up to but excluding To.
type Span struct{ From, To uint64 }

// SetRequeueCounts replaces the RequeueCount of entries in a subqueue. A later count for one entry wins.
type SetRequeueCounts struct {
	Subqueue SubqueueID
	Counts   []RequeueCount
}

// A RequeueCount is how often the entry at Seq has been requeued.
type RequeueCount struct {
	Seq   uint64
	Count uint32
}

// DropSubqueue removes a subqueue, whose id is never used again.
type DropSubqueue struct{ Subqueue SubqueueID }

// InsertDelayed adds an entry to a delay index, creating it if need be.
type InsertDelayed struct {
	DelayIndex DelayIndexID
	Entry      Entry
}

// DeleteDelayed removes an entry from a delay index. It names one that ReadDue returned, at most once. It is
// cheapest in order of time.
type DeleteDelayed struct {
	DelayIndex DelayIndexID
	At         Instant
	Seq        uint64
}

// DropDelayIndex removes a delay index, whose id is never used again.
type DropDelayIndex struct{ DelayIndex DelayIndexID }

// PutDedupKey records an idempotency key. The store may delete it after Until.
type PutDedupKey struct {
	Key   KeyDigest
	Until Instant
}

func (PutRecord) op()        {}
func (DeleteRecord) op()     {}
func (Append) op()           {}
func (Settle) op()           {}
func (SetRequeueCounts) op() {}
func (DropSubqueue) op()     {}
func (InsertDelayed) op()    {}
func (DeleteDelayed) op()    {}
func (DropDelayIndex) op()   {}
func (PutDedupKey) op()      {}
