package storage

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// The first byte of a stored record says where its value is.
const (
	recordInline = iota
	recordInBlob
)

func (a *applier) putRecord(op store.PutRecord) {
	a.scratch = append(append(a.scratch[:0], recordInline), op.Value...)
	a.setRecord(keyspace.RecordKey(op.Key), a.scratch)
}

// setRecord stores a record of the engine or of a block, given in its inline form. A long one
// goes into a blob that stays in Badger's tree too, so a corrupt value log costs only messages.
func (a *applier) setRecord(key, stored []byte) {
	a.clearBlobOwner(key)
	if value := stored[1:]; len(value) > codec.MaxInlineLength {
		ref := codec.BlobRef{ID: a.writer.newBlobID(), Length: uint32(len(value)), Inline: true}
		a.storeBlob(ref, bytes.Clone(value))
		a.setBlobOwner(key, ownedBlob{ref: ref, persistent: true})
		stored = ref.AppendTo([]byte{recordInBlob})
	}
	a.writer.set(key, stored)
}

func (a *applier) deleteRecord(key []byte) {
	a.clearBlobOwner(key)
	a.writer.delete(key, 0)
}

// scanRecords calls use with each record in a keyspace. use must not retain its arguments.
func scanRecords(txn kv.View, keyPrefix byte, use func(key, value []byte) error) error {
	return txn.Scan(keyPrefix, func(key, stored []byte) error {
		value, err := recordValue(txn, stored)
		if err == nil {
			err = use(key, value)
		}
		if err != nil {
			return fmt.Errorf("record %x: %w", key, err)
		}
		return nil
	})
}

func readRecords(txn kv.View) (records []store.PutRecord, err error) {
	err = scanRecords(txn, keyspace.Record, func(key, value []byte) error {
		k := store.RecordKey{Kind: key[1], ID: binary.BigEndian.Uint64(key[2:])}
		records = append(records, store.PutRecord{Key: k, Value: bytes.Clone(value)})
		return nil
	})
	return records, err
}

func recordValue(txn kv.View, stored []byte) ([]byte, error) {
	if stored[0] == recordInline {
		return stored[1:], nil
	}
	ref, err := codec.DecodeBlobRef(stored[1:])
	if err != nil {
		return nil, err
	}
	return readBlob(txn, ref)
}
