package kv

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A View reads the database at one version.
type View struct {
	txn         *badger.Txn
	tables      *tableGuard
	redoOverlay *sync.Map // values that only the redo log holds, by key; iterators miss them
}

func (v View) lookupRedoOverlay(key []byte) []byte {
	if v.redoOverlay == nil {
		return nil
	}
	found, _ := v.redoOverlay.Load(string(key))
	value, _ := found.([]byte)
	return value
}

// ReadValue calls use with the value of key, which must exist, or returns ErrCorrupt. use must not retain the
// value. Such a value never changes, so the tables need verifying only if it is not found.
func (v View) ReadValue(key []byte, use func(value []byte) error) error {
	if value := v.lookupRedoOverlay(key); value != nil {
		return use(value)
	}
	found := false
	err, faultErr := runCatchingFault(func() error {
		return v.visitValue(key, func(value []byte) error {
			found = true
			return use(value)
		})
	})
	switch {
	case found && faultErr != nil:
		panic(faultErr)
	case found || err != nil:
		return err
	}
	value, err := v.rereadValue(key)
	if err != nil {
		return err
	}
	return use(value)
}

// visitValue does not call use if the key is absent or its value is unreadable. Badger returns such a
// value as an empty one, and none is stored empty.
func (v View) visitValue(key []byte, use func(value []byte) error) error {
	item, err := v.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return item.Value(func(value []byte) error {
		if len(value) == 0 {
			return nil
		}
		return use(value)
	})
}

// rereadValue looks a key up again in verified tables. It tries twice, because a value is also
// unreadable when garbage collection has just moved it.
func (v View) rereadValue(key []byte) (value []byte, _ error) {
	const attempts = 2
	for range attempts {
		err := v.tables.read(func() (keyspace.Range, error) {
			value = nil
			return keyspace.Range{From: key, To: key}, v.visitValue(key, func(borrowed []byte) error {
				value = bytes.Clone(borrowed)
				return nil
			})
		})
		if err != nil || value != nil {
			return value, err
		}
	}
	v.tables.corruption.record(unknownValueLog, fmt.Errorf("%w under key %x", codec.ErrCorrupt, key))
	return nil, codec.ErrCorrupt
}

// ReadInline returns a copy of a short value, or nil if there is none.
func (v View) ReadInline(key []byte) (value []byte, _ error) {
	if value := v.lookupRedoOverlay(key); value != nil {
		return bytes.Clone(value), nil
	}
	err := v.tables.lookUp(key, func() error {
		value = nil
		return v.visitValue(key, func(borrowed []byte) error {
			value = bytes.Clone(borrowed)
			return nil
		})
	})
	return value, err
}

// Scan calls use with each key of a keyspace and its value, in order. use must not retain them.
func (v View) Scan(keyPrefix byte, use func(key, value []byte) error) error {
	return v.tables.readOnce(keyspace.PrefixRange(keyPrefix), func() error {
		it := v.txn.NewIterator(badger.IteratorOptions{Prefix: []byte{keyPrefix}})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			key := it.Item().Key()
			err := it.Item().Value(func(value []byte) error {
				if len(value) == 0 {
					return codec.ErrCorrupt
				}
				return use(key, value)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// NewView returns a view at version. redoOverlay is the Writer's RedoOverlay at that version.
func (db *DB) NewView(version uint64, redoOverlay *sync.Map) View {
	return View{txn: db.badger.NewTransactionAt(version, false), tables: db.tables, redoOverlay: redoOverlay}
}

// Version returns the version that the view reads at.
func (v View) Version() uint64 { return v.txn.ReadTs() }

// Discard releases the view.
func (v View) Discard() { v.txn.Discard() }
