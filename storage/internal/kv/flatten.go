package kv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// Flatten compacts all committed data into one level. If from is not nil, it also rewrites every table between
// that key and the padding keys.
func (db *DB) Flatten(from []byte) error {
	for flattened := false; !flattened; {
		// Check the space first, so that failing attempts do not accumulate padding.
		if err := db.checkSpaceToFlatten(from); err != nil {
			return err
		}
		if err := db.FlushMemtable(from); err != nil {
			return err
		}
		if err := db.checkSpaceToFlatten(nil); err != nil {
			return err
		}
		if err := db.badger.Flatten(1); err != nil {
			return fmt.Errorf("compacting: %w", err)
		}
		if err := db.Failure(); err != nil {
			return err
		}
		// Badger's Flatten does nothing to a tree that has only a few tables, all on level 0.
		flattened = slices.ContainsFunc(db.badger.Tables(), func(t badger.TableInfo) bool { return t.Level > 0 })
	}
	return nil
}

// checkSpaceToFlatten checks that a second copy of the live keys that the upper levels span fits on the disk. A
// compaction deletes nothing until it ends, so one that filled the disk would block acknowledgements too.
func (db *DB) checkSpaceToFlatten(from []byte) error {
	if err := db.disk.Check(diskspace.Request{Bytes: db.TreeSize(), MinFree: diskspace.MinForTables}); !errors.Is(err, store.ErrNoSpace) {
		return err
	}
	tables, to := db.badger.Tables(), []byte{keyspace.Padding}
	for _, t := range tables {
		if t.Level == tables[len(tables)-1].Level { // they come in order of level
			break
		}
		if left := y.ParseKey(t.Left); from == nil || bytes.Compare(left, from) < 0 {
			from = left
		}
		if right := y.ParseKey(t.Right); bytes.Compare(right, to) > 0 {
			to = right
		}
	}
	if from == nil {
		return nil
	}
	size, err := db.estimateLiveTreeBytes(from, to, db.disk.FreeBytes())
	if err != nil {
		return err
	}
	return db.disk.Check(diskspace.Request{Bytes: size, MinFree: diskspace.MinForTables})
}

// estimateLiveTreeBytes returns an upper bound on the table space of the keys in [from, to]. It stops counting at
// limit.
func (db *DB) estimateLiveTreeBytes(from, to []byte, limit int64) (size int64, err error) {
	err = db.hooks.WithSnapshot(func(view View) error {
		it := view.txn.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		for it.Seek(from); it.Valid() && size < limit && bytes.Compare(it.Item().Key(), to) <= 0; it.Next() {
			if db.isClosing() {
				return ErrClosed
			}
			size += it.Item().KeySize() + KeyOverhead
			if it.Item().ValueSize() < valueThreshold {
				size += it.Item().ValueSize()
			}
		}
		return nil
	})
	return size, err
}

// TreeSize returns the total size of the tables.
func (db *DB) TreeSize() (size int64) {
	for _, level := range db.badger.Levels() {
		size += level.Size
	}
	return size
}

// FlushMemtable writes all committed data to a table, by filling the memtable with padding. Badger's only direct
// way, DropPrefix, stalls reads and writes for a whole compaction. If deleted is not nil, the table also gets a
// deletion of that key.
func (db *DB) FlushMemtable(deleted []byte) error {
	const keysPerStep = 48
	padding := make([]byte, codec.MaxInlineLength)
	pad := func() (version uint64, nextMemtable string, err error) {
		err = db.hooks.RunWriteStep(diskspace.Request{MinFree: diskspace.MinForReclaiming}, func() error {
			if deleted != nil {
				db.writer.Put(deleted, nil)
				deleted = nil // the last step is in the next memtable
			}
			for i := range keysPerStep {
				db.writer.Put([]byte{keyspace.Padding, byte(i)}, padding)
			}
			db.writer.Flush()
			version, nextMemtable = db.writer.CommittedVersion, db.dir.nextMemtable
			return nil
		})
		return version, nextMemtable, err
	}
	// Padding is never deleted, so some table keeps this version or a later one.
	version, unrotated, err := pad()
	for next := unrotated; err == nil && next == unrotated; {
		_, next, err = pad()
	}
	if err != nil {
		return err
	}
	for !slices.ContainsFunc(db.badger.Tables(), func(t badger.TableInfo) bool { return t.MaxVersion >= version }) {
		if db.isClosing() {
			return ErrClosed
		}
		if err := db.Failure(); err != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil
}
