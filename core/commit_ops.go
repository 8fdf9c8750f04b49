package core

import (
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
)

// addOp adds an operation to the next commit, which it makes due within lazyCommitDelay.
func (s *commitScheduler) addOp(calls *CallBatch, op store.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ops = append(s.ops, op)
	s.setDeadlineLocked(calls, calls.now.Add(lazyCommitDelay))
}

// attachOp adds an operation to the next commit, without making that due.
func (s *commitScheduler) attachOp(op store.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ops = append(s.ops, op)
}

// addRecordOp is addOp for an operation that calls.Sync must wait for.
func (s *commitScheduler) addRecordOp(calls *CallBatch, op store.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ops = append(s.ops, op)
	s.setDeadlineLocked(calls, calls.now.Add(lazyCommitDelay))
	s.lastRecordCommit = s.next
	calls.syncPoint.commit = s.next
}

// putRecord stores form, one of the types of package record. calls.Sync waits for it.
func (s *commitScheduler) putRecord(calls *CallBatch, kind byte, id uint64, form any) {
	s.addRecordOp(calls, record.Encode(kind, id, form))
}

func (s *commitScheduler) deleteRecord(calls *CallBatch, kind byte, id uint64) {
	s.addRecordOp(calls, store.DeleteRecord{Key: store.RecordKey{Kind: kind, ID: id}})
}

// addDedupKey stores a deduplication record. The committer then removes it from pendingDedupKeys.
func (s *commitScheduler) addDedupKey(calls *CallBatch, digest store.KeyDigest, expiry store.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ops = append(s.ops, store.PutDedupKey{Key: digest, Until: expiry})
	s.setDeadlineLocked(calls, calls.now.Add(lazyCommitDelay))
	s.next.dedupKeys = append(s.next.dedupKeys, digest)
}

// addDelayedEntry stores an entry of a delay index. If e is persistent, confirm is retained until that is synced.
func (s *commitScheduler) addDelayedEntry(calls *CallBatch, index *delayIndex, e store.Entry, confirm *PendingConfirm) {
	size := delayedEntryCost + s.computeAccountedSize(e.Message)
	s.addUnwrittenBytes(calls, size)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ops = append(s.ops, store.InsertDelayed{DelayIndex: index.id, Entry: e})
	s.setDeadlineLocked(calls, min(e.At, calls.now.Add(lazyCommitDelay)))
	if e.Persistent {
		s.addConfirmLocked(calls, confirm.retain())
	}
	s.next.delayedBytes += size
	if s.next.earliestDue == nil {
		s.next.earliestDue = map[*delayIndex]store.Instant{}
	}
	if due, ok := s.next.earliestDue[index]; !ok || e.At < due {
		s.next.earliestDue[index] = e.At
	}
}

// syncRecords makes calls.Sync wait for every record so far. A client that finds a queue or a binding already
// declared must not get its reply before that declaration is synced.
func (s *commitScheduler) syncRecords(calls *CallBatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if calls.syncPoint.commit == nil {
		calls.syncPoint.commit = s.lastRecordCommit
	} else {
		calls.syncPoint.commit = s.next
	}
}

// confirmAfterFullFlush is requireFullFlush, and also releases confirm, which may be nil, after that commit
// syncs. It takes over one reference to confirm. It must run in an atomic section.
func (s *commitScheduler) confirmAfterFullFlush(calls *CallBatch, confirm *PendingConfirm) *commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next.fullFlush = true
	s.addConfirmLocked(calls, confirm)
	return s.next
}

// requireFullFlush makes the next commit write all unsynced persistent messages, and returns that commit.
func (s *commitScheduler) requireFullFlush() *commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next.fullFlush = true
	return s.next
}

// addConfirmLocked hands one reference to confirm to the next commit, and makes that due now.
func (s *commitScheduler) addConfirmLocked(calls *CallBatch, confirm *PendingConfirm) {
	if confirm != nil {
		s.next.confirms = append(s.next.confirms, confirm)
		s.setDeadlineLocked(calls, calls.now)
	}
}
