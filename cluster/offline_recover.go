package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/raftlog"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage"
)

// ReadLogEnd returns the term and index of the last entry in a stopped node's log. Of several nodes, the one with the
// highest term, and then index, has every entry that any of them has confirmed.
func ReadLogEnd(path string) (term, index uint64, err error) {
	var entry raft.Log
	err = withLockedDir(path, func(dir nodedir.Dir) error {
		if !dir.Has(nodedir.LogDir) {
			return nil
		}
		log, err := raftlog.Open(dir.Join(nodedir.LogDir), defaultTuning().segmentSize)
		if err != nil {
			return err
		}
		if _, last := log.Bounds(); last > 0 {
			err = log.GetLog(last, &entry)
		}
		return errors.Join(err, log.Close())
	})
	return entry.Term, entry.Index, err
}

// Recover applies a stopped node's entire log, and converts its directory to a single node's. It can be repeated
// after a crash.
func Recover(path string) error {
	return withLockedDir(path, func(dir nodedir.Dir) error {
		err := dir.CleanUpSwap()
		if err == nil && dir.Has(nodedir.LogDir) {
			err = applyEntireLog(dir)
		} else if err == nil && !HoldsData(path) {
			err = errNoData
		}
		if err != nil {
			return err
		}
		return dir.ConvertToSingleNode()
	})
}

// withLockedDir calls operation with the locked directory of a stopped node.
func withLockedDir(path string, operation func(nodedir.Dir) error) error {
	if !IsNode(path) {
		return fmt.Errorf("%s is not the data directory of a cluster's node", path)
	}
	features := nodedir.Features{Dir: nodedir.Dir(path), Supported: store.LatestFeatureVersion}
	if err := features.Load(); err != nil {
		return datadir.WrapError(path, err)
	}
	lock, err := datadir.Lock(path)
	if err != nil {
		return datadir.WrapError(path, err)
	}
	dir := nodedir.Dir(path)
	err = nodedir.RunSteps(dir.ResumeRaftReset, func() error { return operation(dir) })
	return errors.Join(err, lock.Close())
}

var errNoData = errors.New("this node never got its cluster's data: recover another")

// applyEntireLog also applies the entries after the known commit index, because some of them may have been
// committed and confirmed.
func applyEntireLog(dir nodedir.Dir) (err error) {
	r, err := openReplica(dir, newStoreConfig(dir, storage.Config{}), defaultTuning().segmentSize, hclog.NewNullLogger(), func(error) {})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if r.store.Load() == nil {
		return fmt.Errorf("this node's store is corrupt, so recover another if there is one: %w", *r.corruptionCause.Load())
	}
	var snapshotTerm uint64
	if err := dir.Load(nodedir.LogResetFile, &snapshotTerm); err != nil {
		return err
	}
	// A log that ends before snapshotTerm may end in entries that were never committed.
	var entry raft.Log
	if _, last := r.logFiles.Bounds(); r.logFiles.GetLog(last, &entry) == nil && entry.Term >= snapshotTerm {
		r.advanceCommitIndex(last)
	}
	err = r.catchUpLocked(context.Background())
	if err == nil && r.appliedIndex.Load() == 0 {
		err = errNoData
	}
	return err
}
