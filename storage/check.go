package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// A Report is the outcome of Check or Repair.
type Report struct {
	Problems     Problems
	MessageCount int64  // the persistent messages that are intact
	RecordCount  int    // of definitions and of the engine's own state
	AppliedIndex uint64 // for a replica, the last entry of the Raft log that it has applied

	// OriginalFiles is the directory in which the last repair keeps the files that it has replaced,
	// and its list of problems. It is empty if there is none.
	OriginalFiles string
}

// Check reads every file of a stopped store, and the references between its keys. It changes nothing.
// Corruption is not an error: it is in the report, with what it costs.
func Check(ctx context.Context, path string) (_ Report, err error) {
	defer func() { err = datadir.WrapError(path, err) }()
	dir, err := kv.LockExistingDirectory(path)
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = dir.Unlock() }() // nothing was written, so a failure changes no result
	if format, _, _ := datadir.ReadFormat(path); format == repairFormatLine {
		return Report{Problems: Problems{{Description: "a repair was interrupted; repair finishes it"}}}, nil
	}
	c := newStoreCheck(dir)
	defer c.files.Close()
	err = c.run(ctx)
	return c.report, err
}

// A storeCheck works out what a repair would keep, without writing it.
type storeCheck struct {
	files      *kv.FileCheck
	references *referenceCheck
	report     Report

	liveBytes    int64      // the size of a repaired store
	repairOps    []store.Op // these follow the keys that are exported
	salvageQueue store.SubqueueID
}

func newStoreCheck(dir *kv.Directory) *storeCheck { return &storeCheck{files: kv.NewFileCheck(dir)} }

func (c *storeCheck) run(ctx context.Context) (err error) {
	if err := c.checkFormat(); err != nil {
		return err
	}
	if number := findLastPreservedNumber(c.files.Dir); number > 0 {
		c.report.OriginalFiles = preservedPath(c.files.Dir, number)
	}
	if err := c.files.Run(ctx); err != nil {
		return err
	}
	if err := c.applyIntent(); err != nil {
		return err
	}
	if c.references, err = checkReferences(c.files.Keys); err != nil {
		return err
	}
	export, err := c.exportKeys(ctx, func(key, value []byte) error {
		c.liveBytes += int64(len(key) + len(value) + kv.KeyOverhead)
		if key[0] == keyspace.Applied {
			c.report.AppliedIndex = (&codec.Decoder{Rest: value}).Uvarint()
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.files.ReportMissingValueLogs(c.references.referenced)
	for _, problem := range c.files.Problems {
		c.report.Problems.Addf("%s", problem)
	}
	c.report.Problems = slices.Concat(c.report.Problems, export.problems, c.references.problems)
	if count := c.references.countUnindexedValues(); count > 0 {
		c.report.Problems.Addf("the pointers to %d values are lost; repair finds those values in the value logs, without loss", count)
	}
	for summary := range maps.Values(export.state.Subqueues) {
		c.report.MessageCount += summary.Count
	}
	for count := range maps.Values(export.state.DelayIndexes) {
		c.report.MessageCount += count
	}
	c.report.RecordCount = len(export.state.Records)
	return c.planRecordRepair(export.state)
}

// checkFormat tells a corrupt FORMAT from that of another version, whose files must not be interpreted.
func (c *storeCheck) checkFormat() error {
	path := c.files.Dir.Path
	empty, err := CheckFormat(path)
	format, _, readErr := datadir.ReadFormat(path)
	switch {
	case empty:
		return errors.New("it is empty")
	case readErr != nil, format == kv.FormatLine, regexp.MustCompile(`^sett \w+ format \d+\n$`).MatchString(format) && err != nil:
		return err
	}
	if !c.files.Dir.HasValueLog() {
		return err // it is another program's
	}
	c.files.AddCorrectable(datadir.FormatFile, "it is corrupt")
	return nil
}

// exportKeys passes the keys of a consistent store to write.
func (c *storeCheck) exportKeys(ctx context.Context, write func(key, value []byte) error) (*exporter, error) {
	keys := c.files.Keys
	export := newExporter(keys.Read, write)
	for _, key := range c.references.listKeys() {
		value, err := keys.Read(key)
		if err == nil || errors.Is(err, ErrCorrupt) {
			err = export.add(key, value)
		}
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	_, err := export.finish()
	return export, err
}

func (c *storeCheck) planRecordRepair(state store.RecoveredState) error {
	withoutVersion := store.RecoveredState{Records: slices.Clone(state.Records)}
	if _, err := withoutVersion.TakeFeatureVersion(store.LatestFeatureVersion); err != nil {
		return err
	}
	plan := record.PlanRepair(state)
	for _, problem := range plan.Problems {
		c.report.Problems.Addf("%s", problem)
	}
	var salvagedCount int64
	corruptCount, err := c.references.salvageMessages(func(e store.Entry) error {
		salvagedCount++
		c.liveBytes += int64(len(e.Message) + kv.KeyOverhead)
		return nil
	})
	if salvagedCount > 0 {
		var queue record.Resource
		queue, c.salvageQueue = plan.AddSalvageQueue()
		c.report.Problems.Addf("no index refers to %s, which may include settled ones; repair keeps them in %v", formatMessageCount(salvagedCount), queue)
	}
	if corruptCount > 0 {
		description := fmt.Sprintf("an unknown queue: %s lost to corruption", formatMessageCount(corruptCount))
		c.report.Problems = append(c.report.Problems, Problem{Description: description, LostMessages: corruptCount})
	}
	c.repairOps = plan.Ops
	return err
}

// applyIntent finishes the oversize batch that a crash interrupted, as Open would.
func (c *storeCheck) applyIntent() error {
	if !c.files.Keys.Has([]byte{keyspace.Intent}) {
		return nil
	}
	changes, err := c.readIntent()
	if errors.Is(err, ErrCorrupt) {
		c.files.AddUnboundedLoss("the last batch", "its changes are corrupt")
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the last batch: %w", err)
	}
	c.files.Keys.SetPairs(changes)
	return nil
}

func (c *storeCheck) readIntent() ([]byte, error) {
	value, err := c.files.Keys.Read([]byte{keyspace.Intent})
	if err != nil {
		return nil, err
	}
	ref, err := codec.DecodeBlobRef(value)
	if err != nil {
		return nil, err
	}
	return loadBlob(c.files.Keys.Read, ref)
}
