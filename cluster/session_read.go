package cluster

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
)

// The engine skips the messages that it cannot read. Other nodes have intact replicas of them, so a read returns
// corruption to the engine only if none of those nodes can take over.

var errCorruptStepDown = errors.New("stepping down: this node's store is corrupt")

// Read implements store.Store.
func (s *LeaderSession) Read(subqueue store.SubqueueID, from uint64, maxBytes int) ([]store.Entry, error) {
	entries, err := s.store.Read(subqueue, from, maxBytes)
	if isCorruptionError(err) && s.member.handleCorruption(err) {
		return nil, errCorruptStepDown
	}
	return entries, err
}

// Load implements store.Store.
func (s *LeaderSession) Load(subqueue store.SubqueueID, seq uint64) (message.Message, error) {
	msg, err := s.store.Load(subqueue, seq)
	if isCorruptionError(err) && s.member.handleCorruption(err) {
		return nil, errCorruptStepDown
	}
	return msg, err
}

// ReadDue implements store.Store. It omits corrupt entries, which stay in the delay index for a later leader. The
// engine would delete them on every node.
func (s *LeaderSession) ReadDue(delayIndex store.DelayIndexID, from, until store.Instant, maxBytes int) ([]store.Entry, store.Instant, error) {
	for ; ; maxBytes *= 2 {
		due, next, err := s.store.ReadDue(delayIndex, from, until, maxBytes)
		count := len(due)
		due = slices.DeleteFunc(due, func(e store.Entry) bool { return e.Message == nil })
		switch {
		case len(due) == count:
			return due, next, err
		case s.member.handleCorruption(fmt.Errorf("%w: %d delayed messages", storage.ErrCorrupt, count-len(due))):
			return nil, 0, errCorruptStepDown
		case len(due) > 0 || next > from: // otherwise the engine would make no progress, so read more
			s.member.node.log.Error("skipping corrupt delayed messages until another node leads", "count", count-len(due))
			return due, next, nil
		}
	}
}

// Backup writes a backup like a single node's.
func (s *LeaderSession) Backup(w io.Writer) error {
	err := s.store.Backup(w)
	if isCorruptionError(err) {
		s.member.handleCorruption(err)
	}
	return err
}

func isCorruptionError(err error) bool {
	corruption, ok := errors.AsType[*store.CorruptionError](err)
	return ok && corruption.Count > 0 || errors.Is(err, storage.ErrCorrupt)
}

// handleCorruption marks the store as corrupt, and begins a step-down if a follower is intact.
func (m *member) handleCorruption(cause error) (steppedDown bool) {
	m.replica.markCorrupt(cause)
	m.waitForFollowerStatus()
	return m.transferIfUnhealthy(peer.StoreCorrupt, time.Time{})
}
