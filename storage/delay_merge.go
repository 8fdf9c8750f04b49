package storage

import (
	"errors"
	"slices"
	"time"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// Entries that are inserted in random order, or a few at a time, form runs that become due one entry at a time,
// and each such read costs a whole run. Merging sorts those runs together before they are due.
const (
	// A delay index is examined when it has one new run for every entriesPerNewRun entries.
	entriesPerNewRun = 2048

	// A run is sparse if sparseOverlapCount other runs begin before it ends.
	sparseOverlapCount = 32

	windowRuns   = 1024
	windowWeight = maxStepCost + sparseOverlapCount*maxRunLength

	// A run that is due within minTimeUntilDue is not worth rewriting.
	minTimeUntilDue = 2 * time.Second
)

func (m *maintainer) mergeDelayIndexes(now time.Time) error {
	due := map[store.DelayIndexID]int64{}
	m.writeMu.Lock()
	for id, delay := range m.index.delayIndexes {
		if delay.newRuns >= max(minMergeCount, delay.all/entriesPerNewRun) {
			due[id] = delay.newRuns
		}
	}
	m.writeMu.Unlock()

	for id, newRuns := range due {
		if err := m.mergeDelayIndex(id, store.Instant(now.Add(minTimeUntilDue).UnixNano())); err != nil {
			return err
		}
		m.writeMu.Lock()
		if delay := m.index.delayIndexes[id]; delay != nil { // it may have been emptied and recreated
			delay.newRuns = max(0, delay.newRuns-newRuns)
		}
		m.writeMu.Unlock()
	}
	return nil
}

func (m *maintainer) mergeDelayIndex(id store.DelayIndexID, soon store.Instant) (err error) {
	for from := codec.FirstPosition(); from != codec.LastPosition() && err == nil; {
		start := time.Now()
		err = m.runMaintenanceStep(diskspace.Request{Bytes: 2 * windowWeight, MinFree: diskspace.MinForMessages}, func() (err error) {
			from, err = m.mergeRuns(id, from, soon)
			return err
		})
		time.Sleep(time.Since(start)) // runs take no memory, so merging them yields half of the time to commits
	}
	return err
}

// mergeRuns merges the fragmented runs of one window that starts at from, and returns the start of the next
// window.
func (m *maintainer) mergeRuns(id store.DelayIndexID, from codec.Position, soon store.Instant) (next codec.Position, err error) {
	delay := m.index.delayIndexes[id]
	if delay == nil {
		return codec.LastPosition(), nil
	}
	txn := m.writer.CommittedView()
	defer txn.Discard()
	window, completeCount, err := m.readRunWindow(txn, id, codec.MaxPosition(from, delay.start))
	next = codec.LastPosition()
	if completeCount < len(window) {
		next = window[completeCount].first()
	}
	var fragmented []sortedRun
	weight := 0
	for i, r := range window[:completeCount] {
		sparse := i+sparseOverlapCount < len(window) && window[i+sparseOverlapCount].first().Compare(r.last()) < 0
		if w := r.weight(); (w < maxRunLength/4 || sparse && w < 2*maxRunLength) && r.last().At > soon {
			fragmented, weight = append(fragmented, r), weight+w
		}
	}
	// Merging must save more in reads than it costs in copying. That also guarantees that it terminates.
	if err != nil || len(fragmented) < minMergeCount || countRunSwitches(fragmented)*blockCost < weight {
		return next, err
	}
	return next, m.applier.compactRuns(txn, id, delay, fragmented)
}

// readRunWindow returns the runs for one step. The first completeCount of them are followed, in window, by enough
// runs to tell whether they are sparse.
func (m *maintainer) readRunWindow(txn kv.View, id store.DelayIndexID, from codec.Position) (window []sortedRun, completeCount int, err error) {
	weight, full := 0, false
	reset := func() { window, weight, full = window[:0], 0, false }
	err = m.index.scanRuns(txn, id, from, reset, func(first codec.Position, value []byte) (bool, error) {
		r := sortedRun{entries: make([]runEntry, 0, min(len(value)/3, maxRunEntries))}
		if err := r.decode(first, value); err != nil {
			return false, err
		}
		window, weight = append(window, r), weight+min(r.weight(), maxRunLength)
		full = len(window) == windowRuns || weight >= windowWeight
		return !full, nil
	})
	if full {
		return window, len(window) - sparseOverlapCount, err
	}
	return window, len(window), err
}

// countRunSwitches counts how often a read in order of due time moves to another run. It ignores moves between
// persistent and transient runs, which merging cannot eliminate.
func countRunSwitches(runs []sortedRun) (count int) {
	type runPosition struct {
		codec.Position
		in *sortedRun
	}
	var positions []runPosition
	for i := range runs {
		for _, s := range runs[i].entries {
			positions = append(positions, runPosition{s.Position, &runs[i]})
		}
	}
	slices.SortFunc(positions, func(a, b runPosition) int { return a.Compare(b.Position) })
	reading := map[bool]*sortedRun{}
	for _, p := range positions {
		if reading[p.in.persistent] != p.in {
			reading[p.in.persistent], count = p.in, count+1
		}
	}
	return count
}

// compactRuns deletes runs and inserts their entries again. Their blobs are not rewritten.
func (a *applier) compactRuns(txn kv.View, id store.DelayIndexID, delay *delayIndex, runs []sortedRun) (err error) {
	a.changedDelayIndexes[id] = delay
	for _, r := range runs {
		if delay.inserted, err = r.appendEntries(delay.inserted, txn); errors.Is(err, ErrCorrupt) {
			continue
		} else if err != nil {
			return err
		}
		delay.addCount(-len(r.entries), r.persistent)
		a.writer.delete(keyspace.DelayKey(id, r.first()), 0)
		a.writer.deletePage(&r.page)
	}
	return nil
}
