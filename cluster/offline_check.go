package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
	"github.com/settmq/sett/cluster/raftlog"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage"
	"github.com/settmq/sett/storage/codec"
)

// Check is storage.Check for a stopped node. It also reads the Raft log and the node's other files.
func Check(ctx context.Context, path string) (report storage.Report, _ error) {
	lock, err := datadir.LockExisting(path)
	if err != nil {
		return report, datadir.WrapError(path, err)
	}
	defer lock.Close()
	dir := nodedir.Dir(path)
	if !dir.Has(nodedir.RaftDir) && !dir.Has(nodedir.IdentityFile) && dir.Has(nodedir.StoreDir) {
		report.Problems.Addf("its conversion to a single node's directory was interrupted; run that command again")
		return report, nil
	}
	storeDir := nodedir.StoreDir
	if !dir.Has(nodedir.StoreDir) {
		storeDir = nodedir.RetiredDir // the next start undoes an interrupted swap
	}
	if dir.Has(storeDir, nodedir.FormatFile) {
		report, err = storage.Check(ctx, dir.Join(storeDir))
		if err != nil {
			return report, err
		}
	}
	checkMetadata(dir, &report.Problems)
	return report, checkLog(dir, report.AppliedIndex, &report.Problems)
}

// checkMetadata checks the JSON syntax of the metadata files, and the checksum of those that have one.
func checkMetadata(dir nodedir.Dir, problems *storage.Problems) {
	names := []string{nodedir.IdentityFile, nodedir.VotesFile, nodedir.PeersFile, nodedir.LogResetFile}
	snapshots, _ := fs.Glob(os.DirFS(string(dir)), nodedir.SnapshotsDir+"/*[0-9]/meta.json") // the pattern is valid
	for _, name := range append(names, snapshots...) {
		if err := dir.Load(name, new(json.RawMessage)); err != nil {
			problems.Addf("%v; it holds no messages, but the node cannot rejoin its cluster without it", err)
		}
	}
	if dir.Has(nodedir.RaftDir) && !dir.Has(nodedir.IdentityFile) {
		problems.Addf("%s is missing; it holds no messages, but the node cannot rejoin its cluster without it", nodedir.IdentityFile)
	}
}

func checkLog(dir nodedir.Dir, appliedIndex uint64, problems *storage.Problems) error {
	if !dir.Has(nodedir.LogDir) {
		return nil
	}
	var firstIndex uint64
	gaps, err := raftlog.Scan(dir.Join(nodedir.LogDir), func(entry *raft.Log) error {
		if firstIndex == 0 {
			firstIndex = entry.Index
		}
		return nil
	})
	for _, gap := range gaps {
		impact := "the store has applied them, so no message is lost"
		if gap.Last > appliedIndex {
			impact = fmt.Sprintf("this node has lost the changes from entry %d on", max(gap.First, appliedIndex+1))
		}
		problems.Addf("%s: Raft log entries %d to %d are corrupt or missing; %s", filepath.Join(nodedir.LogDir, gap.File), gap.First, gap.Last, impact)
	}
	if firstIndex > appliedIndex+1 && !dir.Has(nodedir.LogResetFile) {
		problems.Addf("the store has applied entry %d, and the Raft log begins at entry %d; this node has lost the changes after the former", appliedIndex, firstIndex)
	}
	return err
}

// RepairAndLeave is Recover for a node whose files are corrupt. It repairs the store, and applies the
// Raft log as far as that has no gap. It can be repeated after a crash.
func RepairAndLeave(ctx context.Context, path string) (report storage.Report, _ error) {
	err := withLockedDir(path, func(dir nodedir.Dir) (err error) {
		if dir.Has(nodedir.RaftDir) {
			report, err = repairReplica(ctx, dir)
			if err != nil {
				return err
			}
		}
		return dir.ConvertToSingleNode()
	})
	if err != nil {
		return report, err
	}
	// The log's entries may refer to records that were lost.
	final, err := storage.Repair(ctx, path)
	final.Problems = append(report.Problems, final.Problems...)
	return final, err
}

func repairReplica(ctx context.Context, dir nodedir.Dir) (report storage.Report, err error) {
	features := nodedir.Features{Dir: dir, Supported: store.LatestFeatureVersion}
	if err := nodedir.RunSteps(features.Load, dir.CleanUpSwap); err != nil {
		return report, err
	}
	if !dir.Has(nodedir.StoreDir, nodedir.FormatFile) {
		return report, errNoData
	}
	// Without its identity the node refuses to start, so a repaired store never serves as a replica.
	if err := dir.Remove(nodedir.IdentityFile); err != nil {
		return report, err
	}
	report, err = storage.Repair(ctx, dir.Join(nodedir.StoreDir))
	if err != nil || !dir.Has(nodedir.LogDir) {
		return report, err
	}
	if err := checkLog(dir, report.AppliedIndex, &report.Problems); err != nil {
		return report, err
	}
	return report, applyIntactEntries(dir, report.AppliedIndex)
}

// applyIntactEntries applies the entries that follow appliedIndex, up to the first gap.
func applyIntactEntries(dir nodedir.Dir, appliedIndex uint64) (err error) {
	// A log that ends before the term of a snapshot may end in entries that the cluster has abandoned.
	var snapshotTerm, lastTerm uint64
	_ = dir.Load(nodedir.LogResetFile, &snapshotTerm) // if it is corrupt, applying the entries loses the least data
	_, err = raftlog.Scan(dir.Join(nodedir.LogDir), func(entry *raft.Log) error {
		lastTerm = entry.Term
		return nil
	})
	if err != nil || lastTerm < snapshotTerm {
		return err
	}
	localStore, err := storage.Open(newStoreConfig(dir, storage.Config{}))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, localStore.Close()) }()
	var chunks chunkAssembler
	nextIndex := appliedIndex + 1
	_, err = raftlog.Scan(dir.Join(nodedir.LogDir), func(entry *raft.Log) error {
		if entry.Index != nextIndex {
			return nil
		}
		nextIndex++
		if entry.Type != raft.LogCommand {
			return nil
		}
		encoded, isComplete := chunks.add(entry)
		if !isComplete {
			return nil
		}
		batch, err := codec.DecodeBatch(encoded)
		if err != nil {
			return fmt.Errorf("decoding Raft log entry %d: %w", entry.Index, err)
		}
		return localStore.Apply(batch, entry.Index)
	})
	return err
}
