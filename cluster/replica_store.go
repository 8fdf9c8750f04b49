package cluster

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
)

var errNoStore = errors.New("this node's store is corrupt and has yet to be replaced")

// withStore calls use, unless the replica has no usable store.
func (r *replica) withStore(use func(*storage.Store) error) error {
	localStore := r.store.Load()
	if localStore == nil {
		return errNoStore
	}
	return use(localStore)
}

// syncStore returns the index that the store has durably applied.
func (r *replica) syncStore() (applied uint64, err error) {
	err = r.withStore(func(localStore *storage.Store) (err error) {
		applied, err = localStore.Applied()
		return err
	})
	return applied, err
}

// markCorrupt sets the health flag that makes the node give up leadership and replace its store.
func (r *replica) markCorrupt(cause error) {
	r.corruptionCause.Store(&cause)
	if !r.corrupt.Swap(true) && r.config.Logger != nil {
		r.config.Logger.Error("this node's store is corrupt; it will be replaced with a snapshot from an intact leader",
			"store", r.config.Dir, "error", cause)
	}
}

// isCorruption reports whether err, which the store has returned, is due to corruption.
func (r *replica) isCorruption(err error) bool {
	if err == nil || errors.Is(err, store.ErrNoSpace) {
		return false
	}
	localStore := r.store.Load()
	return isCorruptionError(err) || localStore != nil && errors.Is(err, store.ErrFailed) && localStore.Corruption() != nil
}

// abandonStoreLocked closes a store that cannot apply entries, and leaves its files unchanged.
func (r *replica) abandonStoreLocked(cause error) error {
	r.markCorrupt(cause)
	err := r.disk.track(targetStore, r.closeStore)
	if err != nil {
		err = errors.New(err.Error()) // the node must exit, also if this is store.ErrNoSpace
	}
	r.store.Store(nil)
	r.setAppliedIndexLocked(0)
	return err
}

// closeStore ignores the errors of a corrupt store, provided that it has released its directory.
func (r *replica) closeStore() error {
	localStore := r.store.Load()
	if localStore == nil {
		return nil
	}
	err := localStore.Close()
	if r.corrupt.Load() && !errors.Is(err, storage.ErrLeftOpen) {
		return nil
	}
	return err
}

// openStoreIfIntact leaves the replica without a store if the files are corrupt. It returns any
// other error, which a restart may resolve.
func (r *replica) openStoreIfIntact() error {
	err := r.openStore()
	if err == nil {
		return nil
	}
	_, formatErr := storage.CheckFormat(r.config.Dir)
	_, isSystemError := errors.AsType[syscall.Errno](formatErr)
	hasCorruptFormat := formatErr != nil && !isSystemError
	if !isCorruptionError(err) && !errors.Is(err, syscall.ENOENT) && !hasCorruptFormat {
		return err
	}
	return r.abandonStoreLocked(err)
}

// checkStoreAgainstLogLocked abandons a store that needs entries which have been truncated from the log.
func (r *replica) checkStoreAgainstLogLocked() error {
	first, _ := r.logFiles.Bounds()
	if applied := r.appliedIndex.Load(); r.store.Load() != nil && applied+1 < first {
		return r.abandonStoreLocked(fmt.Errorf("%w: applied index %d is below first log index %d", storage.ErrCorrupt, applied, first))
	}
	return nil
}

// readIncomingIndex opens a received snapshot, which checks it, and returns its applied index.
func (r *replica) readIncomingIndex() (uint64, error) {
	incoming, err := storage.Open(storage.Config{Dir: r.dir.Join(nodedir.IncomingDir)})
	if err != nil {
		return 0, err
	}
	applied, err := incoming.Applied()
	return applied, errors.Join(err, incoming.Close())
}
