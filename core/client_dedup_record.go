package core

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"sync"
	"time"

	"github.com/settmq/sett/core/store"
)

// A derivedRecord is a kind of record that belongs to an idempotency key. Each record is a store.PutDedupKey,
// with a digest and an expiry time:
//
//	the key's digest    every target has the message
//	partialRecord       some targets have it, and others rejected it
//	targetRecord, id    that target has it; written only with partialRecord
//	checksumRecord, t   the body of the attempt whose key expires at t; its own expiry is t plus
//	                    the body's CRC-32C in nanoseconds, which is less than 5 s later
//	dueRecord, id       replaces the key's digest when that delayed exchange routes the message
//	stripeRecord        belongs to a stripe, not to a key: one of its keys has a partialRecord
//
// A node that knows only the first kind stores the others unread. It repeats a partial publish in
// full and compares no bodies, but never mistakes a new message for a duplicate.
type derivedRecord byte

const (
	partialRecord  derivedRecord = 'p'
	targetRecord   derivedRecord = 't'
	checksumRecord derivedRecord = 'c'
	dueRecord      derivedRecord = 'd'
	stripeRecord   derivedRecord = 's'
)

// deriveDigest returns the digest of a record that belongs to key. It keeps the first byte, which selects
// the stripe, so that one lock covers all of a key's records.
func deriveDigest(key store.KeyDigest, kind derivedRecord, value uint64) store.KeyDigest {
	input := make([]byte, 0, 32)
	input = append(append(input, key[:]...), byte(kind))
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(input, value))
	sum[0] = key[0]
	return store.KeyDigest(sum[:])
}

func computeBodyChecksum(body []byte) uint32 {
	return crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))
}

// pendingDedupKeys holds the deduplication records that are not yet committed; the store has the others. A
// stripe stays locked from the lookup of a key until its message is enqueued.
type pendingDedupKeys struct{ stripes [keyStripeCount]keyStripe }

// keyStripeCount is part of the data format, as stripeRecord depends on it.
const keyStripeCount = 32

type keyStripe struct {
	mu      sync.Mutex
	pending map[store.KeyDigest]store.Instant

	// partialExpiry caches the stripeRecord, which saves a new key the lookup of its partialRecord.
	partialExpiry       store.Instant
	partialExpiryLoaded bool
}

func (k *pendingDedupKeys) stripe(key store.KeyDigest) *keyStripe {
	return &k.stripes[key[0]%keyStripeCount]
}

func (k *pendingDedupKeys) removeCommitted(keys []store.KeyDigest) {
	for _, key := range keys {
		s := k.stripe(key)
		s.mu.Lock()
		delete(s.pending, key)
		s.mu.Unlock()
	}
}

// keyRecords reads and writes the records of one key, and holds the lock of its stripe.
type keyRecords struct {
	calls  *CallBatch
	stripe *keyStripe
	digest store.KeyDigest
	err    error // of the first lookup that failed

	// The store expires records by the wall clock, so these are not in engine time.
	now       store.Instant
	newExpiry store.Instant // of the records that are written now
}

// A keyState is the result of earlier publishes with a key. The zero value is an unused key.
type keyState struct {
	complete, partial bool
	uncommitted       bool
	expiry            store.Instant
}

func lockKeyRecords(calls *CallBatch, digest store.KeyDigest) keyRecords {
	stripe := calls.broker.dedupKeys.stripe(digest)
	stripe.mu.Lock()
	now := calls.wallNow()
	return keyRecords{calls: calls, stripe: stripe, digest: digest, now: now, newExpiry: now.Add(calls.broker.config.DedupWindow)}
}

func (r *keyRecords) unlock() { r.stripe.mu.Unlock() }

// lookup returns a zero expiry if the record is absent or has expired.
func (r *keyRecords) lookup(digest store.KeyDigest) (expiry store.Instant, uncommitted bool) {
	if expiry, found := r.stripe.pending[digest]; found {
		return expiry, true
	}
	expiry, err := r.calls.broker.store.LookupDedupKey(digest)
	r.err = cmp.Or(r.err, err)
	if expiry <= r.now {
		return 0, false
	}
	return expiry, false
}

func (r *keyRecords) readState() keyState {
	if expiry, uncommitted := r.lookup(r.digest); expiry != 0 {
		return keyState{complete: true, uncommitted: uncommitted, expiry: expiry}
	}
	if !r.stripe.partialExpiryLoaded {
		r.stripe.partialExpiry, _ = r.lookup(r.stripeDigest())
		r.stripe.partialExpiryLoaded = r.err == nil
	}
	if r.stripe.partialExpiry <= r.now {
		return keyState{}
	}
	expiry, uncommitted := r.lookup(deriveDigest(r.digest, partialRecord, 0))
	return keyState{partial: expiry != 0, uncommitted: uncommitted, expiry: expiry}
}

func (r *keyRecords) stripeDigest() store.KeyDigest {
	return deriveDigest(store.KeyDigest{r.digest[0] % keyStripeCount}, stripeRecord, 0)
}

// hasOtherChecksum reports false for a key that was stored without a checksum.
func (r *keyRecords) hasOtherChecksum(state keyState, checksum uint32) bool {
	if state.expiry == 0 {
		return false
	}
	stored, _ := r.lookup(deriveDigest(r.digest, checksumRecord, uint64(state.expiry)))
	return stored != 0 && stored != state.expiry.Add(time.Duration(checksum))
}

// readReachedTargets returns the ids of the targets that a partial publish has reached.
func (r *keyRecords) readReachedTargets(to *targets) map[uint64]bool {
	reached := map[uint64]bool{}
	for target := range to.split() {
		if expiry, _ := r.lookup(deriveDigest(r.digest, targetRecord, target.id)); expiry != 0 {
			reached[target.id] = true
		}
	}
	return reached
}

func (r *keyRecords) putComplete() { r.put(r.digest, r.newExpiry) }

// putPartial also renews the records of earlier attempts, so that a publisher can retry for as
// long as a queue stays full.
func (r *keyRecords) putPartial(targetIDs []uint64) {
	r.stripe.partialExpiry = max(r.stripe.partialExpiry, r.newExpiry)
	r.put(r.stripeDigest(), r.stripe.partialExpiry)
	r.put(deriveDigest(r.digest, partialRecord, 0), r.newExpiry)
	for _, id := range targetIDs {
		r.put(deriveDigest(r.digest, targetRecord, id), r.newExpiry)
	}
}

func (r *keyRecords) putChecksum(checksum uint32) {
	r.put(deriveDigest(r.digest, checksumRecord, uint64(r.newExpiry)), r.newExpiry.Add(time.Duration(checksum)))
}

func (r *keyRecords) put(digest store.KeyDigest, expiry store.Instant) {
	if r.stripe.pending == nil {
		r.stripe.pending = map[store.KeyDigest]store.Instant{}
	}
	r.stripe.pending[digest] = expiry
	r.calls.broker.commits.addDedupKey(r.calls, digest, expiry)
}
