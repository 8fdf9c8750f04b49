package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// backupBatchSize is about how many bytes a backup reads with one iterator.
const backupBatchSize = 4 << 20

// Backup writes a consistent copy of the store while it goes on serving. No space is reclaimed
// until it returns, and Close waits for a write to w that is in progress.
//
// It leaves out the messages that are corrupt. It then finishes a backup that can be restored, and
// returns an *IncompleteError that names them. After any other error the output is unusable.
func (s *Store) Backup(w io.Writer) error { return s.backup(w, false) }

func (s *Store) backup(w io.Writer, forReplica bool) error {
	b := backupScan{store: s, forReplica: forReplica}
	var delayIndexes []store.DelayIndexID
	var err error
	b.txn, err = s.openScanSnapshot(func() {
		b.pages = s.index.listCommittedPagesLocked(func(b *block) bool { return b.persistent.count > 0 })
		for id, delay := range s.index.delayIndexes {
			if delay.committed > 0 {
				delayIndexes = append(delayIndexes, id)
			}
		}
	})
	if err != nil {
		return err
	}
	defer s.releaseSnapshot(b.txn)
	defer s.maintainer.mayRetainDeleted.Store(true)
	if err := b.includeDelayedPages(delayIndexes); err != nil {
		return err
	}

	out, err := newBackupWriter(w, b.txn.Version())
	if err != nil {
		return err
	}
	export := newExporter(b.readValue, out.write)
	if err := b.visitKeys(export.add); err != nil {
		return err
	}
	problems, err := export.finish()
	if err != nil {
		return err
	}
	if forReplica && len(problems) > 0 { // without its end marker, the receiver discards the snapshot
		return fmt.Errorf("%w: %s", ErrCorrupt, problems[0].Description)
	}
	if err := out.finish(problems); err != nil {
		return err
	}
	return problems.toError()
}

// A backupScan reads a snapshot in batches of backupBatchSize. An open iterator keeps the logs of flushed
// memtables on disk, and a crash would replay those over newer deletions, so no iterator stays open during a write
// to the client, which may be slow.
type backupScan struct {
	store      *Store
	txn        kv.View
	forReplica bool
	pages      []uint64 // those with persistent entries, ascending
	batch      []byte   // key and value pairs; a corrupt value is empty
}

// includeDelayedPages adds the pages of the given delay indexes. Dropped ones keep theirs until a sweep.
func (b *backupScan) includeDelayedPages(delayIndexes []store.DelayIndexID) error {
	slices.Sort(delayIndexes)
	err := b.txn.Scan(keyspace.DelayRun, func(key, value []byte) error {
		d := codec.Decoder{Rest: value}
		head := decodeRunHeader(&d)
		if _, exists := slices.BinarySearch(delayIndexes, store.DelayIndexID(keyspace.ParseID(key))); exists && head.persistent {
			b.pages = append(b.pages, head.page.id)
		}
		return d.Err
	})
	slices.Sort(b.pages)
	return err
}

func (b *backupScan) visitKeys(visit func(key, value []byte) error) error {
	for from := []byte{0}; from != nil; {
		next, err := b.readBatch(from)
		if err != nil {
			return err
		}
		for d := (codec.Decoder{Rest: b.batch}); d.More(); {
			if err := visit(d.Pair()); err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}

// readBatch fills b.batch starting at the key from, and returns the first key of the next batch, or nil.
func (b *backupScan) readBatch(from []byte) (next []byte, err error) {
	reset := func() { b.batch, next = b.batch[:0], nil }
	err = b.txn.Iterate(nil, keyspace.Range{From: from}, reset, func(item kv.Item) (bool, error) {
		switch {
		case b.store.isClosing():
			return false, kv.ErrClosed
		case len(b.batch) >= backupBatchSize:
			next = bytes.Clone(item.Key())
			return false, nil
		case b.includeInBackup(item.Key()):
			return true, b.appendItem(item)
		}
		return true, nil
	})
	return next, err
}

func (b *backupScan) appendItem(item kv.Item) error {
	appended := false
	appendValue := func(value []byte) error {
		if len(value) > 0 {
			b.batch, appended = codec.AppendPair(b.batch, item.Key(), value), true
		}
		return nil
	}
	if err := item.Value(appendValue); err != nil || appended {
		return err
	}
	// The value is corrupt, or garbage collection has just moved it.
	err := b.txn.ReadValue(item.Key(), appendValue)
	if errors.Is(err, ErrCorrupt) && !b.forReplica {
		b.batch = codec.AppendPair(b.batch, item.Key(), nil)
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading key %x: %w", item.Key(), err)
	}
	return nil
}

// includeInBackup leaves out padding, the salt, and pages without persistent entries.
func (b *backupScan) includeInBackup(key []byte) bool {
	switch key[0] {
	case keyspace.Applied:
		return b.forReplica
	case keyspace.Padding, keyspace.Salt:
		return false
	case keyspace.Page:
		_, found := slices.BinarySearch(b.pages, keyspace.ParseID(key))
		return found
	}
	return true
}

func (b *backupScan) readValue(key []byte) (value []byte, err error) {
	err = b.txn.ReadValue(key, func(borrowed []byte) error {
		value = bytes.Clone(borrowed)
		return nil
	})
	return value, err
}
