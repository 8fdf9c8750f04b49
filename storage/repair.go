package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// Repair is Check, and then makes a store that opens and has all that could be read. Where data is
// lost it builds new files and keeps the original ones. It can be interrupted at any point and
// repeated. It changes nothing if Check finds no problem.
func Repair(ctx context.Context, path string) (Report, error) {
	return repair(ctx, path, diskspace.MeasureFree, func() error { return nil })
}

func repair(ctx context.Context, path string, measure func(string) (diskspace.Free, error), beforeStep func() error) (_ Report, err error) {
	defer func() { err = datadir.WrapError(path, err) }()
	dir, err := kv.LockExistingDirectory(path)
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = dir.Unlock() }() // the repair has synced its own changes
	r := repairer{directorySwap{dir, beforeStep}, measure}
	if format, _, _ := datadir.ReadFormat(path); format == repairFormatLine {
		return r.finishAndCount(ctx)
	}
	return r.run(ctx)
}

type repairer struct {
	directorySwap
	measure func(string) (diskspace.Free, error)
}

func (r repairer) run(ctx context.Context) (Report, error) {
	c := newStoreCheck(r.dir)
	defer c.files.Close()
	if err := c.run(ctx); err != nil {
		return c.report, err
	}
	if err := r.discard(); err != nil || len(c.report.Problems) == 0 {
		return c.report, err
	}
	if c.files.CorrectableCount == len(c.report.Problems) && r.repairInPlace(ctx) {
		return c.report, nil
	}
	err := r.runSteps(
		func() error { return r.checkSpace(c.liveBytes) },
		func() error { return r.copyKeys(ctx, c) },
		func() error { return r.applyRepairs(c) },
	)
	if err != nil {
		return c.report, errors.Join(err, r.discard())
	}
	if err := r.commit(c.report.Problems); err != nil {
		return c.report, err
	}
	report, err := r.finish()
	c.report.OriginalFiles = report.OriginalFiles
	return c.report, err
}

// repairInPlace makes the corrections that Open would, which take no space. It reports whether they suffice.
func (r repairer) repairInPlace(ctx context.Context) bool {
	log := slog.New(slog.DiscardHandler)
	if err := errors.Join(r.dir.RepairFormat(log), r.dir.RepairFiles(log)); err != nil {
		return false
	}
	again := newStoreCheck(r.dir)
	defer again.files.Close()
	return again.run(ctx) == nil && len(again.report.Problems) == 0
}

// finishAndCount finishes the swap of an earlier run, and checks its result.
func (r repairer) finishAndCount(ctx context.Context) (Report, error) {
	earlier, err := r.finish()
	if err != nil {
		return earlier, err
	}
	report, err := r.run(ctx)
	report.Problems = append(earlier.Problems, report.Problems...)
	report.OriginalFiles = earlier.OriginalFiles
	return report, err
}

func (r repairer) checkSpace(liveBytes int64) error {
	free, err := r.measure(r.dir.Path)
	if err != nil {
		return err
	}
	required := liveBytes + liveBytes/10 + diskspace.MinForMessages + kv.MaxValueLogBytes
	if free.Bytes < required {
		return fmt.Errorf("insufficient disk space for a repaired copy: free=%d MiB, required=%d MiB; "+
			"free some, or copy the directory to a larger disk and repair it there", free.Bytes>>20, required>>20+1)
	}
	return nil
}

// copyKeys restores a backup of what the check has found, without storing that backup.
func (r repairer) copyKeys(ctx context.Context, c *storeCheck) error {
	reader, writer := io.Pipe()
	var group errgroup.Group
	group.Go(func() error {
		err := Restore(r.dir.Join(repairNewDir), reader)
		reader.CloseWithError(err)
		if _, is := errors.AsType[*IncompleteError](err); is {
			return nil // the page of a block whose only entries were lost is unreferenced
		}
		return err
	})
	out, err := newBackupWriter(writer, c.files.Keys.MaxVersion)
	if err == nil {
		_, err = c.exportKeys(ctx, out.write)
	}
	if err == nil {
		err = out.finish(nil)
	}
	writer.CloseWithError(err)
	return group.Wait()
}

// applyRepairs commits the repairs of records, and the salvaged messages, to the new store.
func (r repairer) applyRepairs(c *storeCheck) (err error) {
	s, err := open(Config{Dir: r.dir.Join(repairNewDir)}, r.measure)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.Commit(c.repairOps); err != nil {
		return err
	}
	batch := store.Append{Subqueue: c.salvageQueue}
	var seq uint64
	var batchBytes int
	_, err = c.references.salvageMessages(func(e store.Entry) error {
		e.Seq, e.At = seq, store.Instant(time.Now().UnixNano())
		seq++
		batch.Entries = append(batch.Entries, e)
		batchBytes += len(e.Message)
		if batchBytes < maxBuffered {
			return nil
		}
		full := batch
		batch.Entries, batchBytes = nil, 0
		return s.Commit([]store.Op{full})
	})
	if err != nil {
		return err
	}
	return s.Commit([]store.Op{batch})
}
