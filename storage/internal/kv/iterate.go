package kv

import (
	"errors"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/storage/internal/keyspace"
)

// An Item is one version of a key. From Iterate, it is valid only until the visitor returns.
type Item struct{ item *badger.Item }

// Key returns the key, which the caller must copy to retain.
func (i Item) Key() []byte { return i.item.Key() }

// Version returns the version of the transaction that wrote the item.
func (i Item) Version() uint64 { return i.item.Version() }

// ValueSize returns the approximate length of the value, without reading it.
func (i Item) ValueSize() int64 { return i.item.ValueSize() }

// Value calls use with the value, which use must not retain. A corrupt value is empty.
func (i Item) Value(use func(value []byte) error) error { return i.item.Value(use) }

// GetUnverified looks up key without verifying the tables, so corruption can hide the key or its newest version.
func (v View) GetUnverified(key []byte) (_ Item, found bool, _ error) {
	item, err := v.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return Item{}, false, nil
	}
	return Item{item}, err == nil, err
}

// Iterate calls visit with each key that has prefix, in order from keys.From, until visit returns false or an
// error. keys must cover all those keys. The tables are then verified as far as the iteration went. If one was
// corrupt, it is repaired and the iteration starts again, so reset is called before each pass.
func (v View) Iterate(prefix []byte, keys keyspace.Range, reset func(), visit func(Item) (more bool, _ error)) error {
	return v.tables.read(func() (keyspace.Range, error) {
		reset()
		it := v.txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		defer it.Close()
		for it.Seek(keys.From); it.Valid(); it.Next() {
			if more, err := visit(Item{it.Item()}); err != nil || !more {
				return keyspace.Range{From: keys.From, To: it.Item().KeyCopy(nil)}, err
			}
		}
		return keys, nil
	})
}
