package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
	"github.com/settmq/sett/storage/codec"
)

const (
	// No client waits for a follower's store, so batches are applied in groups that share a sync.
	applyInterval      = 20 * time.Millisecond
	maxApplyGroupBytes = 4 << 20

	diskFullRetryInterval = 250 * time.Millisecond
)

// runApplier applies committed entries. It blocks on writerLock while a LeaderSession holds it.
func (r *replica) runApplier(ctx context.Context, log *slog.Logger) error {
	wasFull := false
	for {
		if err := r.lockWriter(ctx); err != nil {
			return err
		}
		err := r.catchUpLocked(ctx)
		noSpace := errors.Is(err, store.ErrNoSpace)
		if noSpace && !wasFull {
			log.Error("cannot apply log entries: the disk is full; free some space, or start this node on an empty directory", "error", err)
		}
		wasFull = noSpace
		r.unlockWriter()
		if noSpace {
			sleep(ctx, diskFullRetryInterval)
			continue
		}
		if err != nil && !errors.Is(err, errNoStore) {
			return err
		}
		sleep(ctx, applyInterval)
		select {
		case <-r.wakeCh:
		case <-ctx.Done():
		}
	}
}

// catchUpLocked applies all entries up to commitIndex. It returns errNoStore if the store is too corrupt for that.
func (r *replica) catchUpLocked(ctx context.Context) error {
	err := r.prepareStoreLocked(ctx)
	if err == nil {
		err = r.applyCommittedLocked(ctx)
	}
	r.diskFull.Store(errors.Is(err, store.ErrNoSpace))
	return r.abandonIfCorruptLocked(err)
}

// abandonIfCorruptLocked abandons the store and returns errNoStore if err is due to corruption. Otherwise it
// returns err.
func (r *replica) abandonIfCorruptLocked(err error) error {
	if !r.isCorruption(err) {
		return err
	}
	return cmp.Or(r.abandonStoreLocked(err), errNoStore)
}

// prepareStoreLocked reopens a store that an engine has used, and returns the error of one that has failed.
func (r *replica) prepareStoreLocked(ctx context.Context) error {
	localStore := r.store.Load()
	if localStore != nil && r.usedByEngine && ctx.Err() == nil {
		if err := localStore.Admit(nil); err != nil && !r.isCorruption(err) { // closing needs free space
			return err
		}
		if err := r.reopenStoreLocked(func() error { return nil }); err != nil {
			return err
		}
	}
	if err := r.withStore((*storage.Store).Alarm); errors.Is(err, errNoStore) || errors.Is(err, store.ErrFailed) {
		return err
	}
	return nil
}

func (r *replica) applyCommittedLocked(ctx context.Context) (err error) {
	var group applyGroup
	for index, end := r.readIndex.Load()+1, r.commitIndex.Load(); index <= end && err == nil; index++ {
		err = context.Cause(ctx)
		if err == nil {
			err = r.readEntryLocked(&group, index)
		}
	}
	if err == nil {
		err = r.applyGroupLocked(&group)
	}
	if err != nil {
		r.setAppliedIndexLocked(r.appliedIndex.Load())
	}
	return err
}

// An applyGroup is consecutive batches that are applied in one call to the store.
type applyGroup struct {
	ops              []store.Op
	lastIndex        uint64
	byteCount        int
	hasInsertDelayed bool
}

func (r *replica) readEntryLocked(group *applyGroup, index uint64) error {
	var entry raft.Log
	if err := r.log.GetLog(index, &entry); err != nil {
		return fmt.Errorf("reading Raft log entry %d: %w", index, err)
	}
	r.readIndex.Store(index)
	if entry.Type != raft.LogCommand {
		return nil
	}
	encoded, complete := r.assembler.add(&entry)
	if !complete {
		return nil
	}
	batch, err := codec.DecodeBatch(encoded)
	if err != nil {
		return fmt.Errorf("decoding Raft log entry %d: %w", index, err)
	}
	// DeleteDelayed finds only entries that an earlier commit has inserted, so it starts a new group.
	if group.byteCount >= maxApplyGroupBytes || group.hasInsertDelayed && slices.ContainsFunc(batch, isOp[store.DeleteDelayed]) {
		if err := r.applyGroupLocked(group); err != nil {
			return err
		}
	}
	group.ops = append(group.ops, batch...)
	group.lastIndex = index
	group.byteCount += chunkHeaderSize + len(encoded)
	group.hasInsertDelayed = group.hasInsertDelayed || slices.ContainsFunc(batch, isOp[store.InsertDelayed])
	return nil
}

func isOp[T store.Op](op store.Op) bool {
	_, ok := op.(T)
	return ok
}

func (r *replica) applyGroupLocked(group *applyGroup) error {
	if group.lastIndex == 0 {
		return nil
	}
	if err := r.disk.track(targetStore, func() error { return r.store.Load().Apply(group.ops, group.lastIndex) }); err != nil {
		return err
	}
	r.appliedIndex.Store(group.lastIndex)
	*group = applyGroup{}
	return nil
}
