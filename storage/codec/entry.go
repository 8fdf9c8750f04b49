package codec

import (
	"encoding/binary"

	"github.com/settmq/sett/core/store"
)

const (
	entryPersistent = 1 << iota
	entryExpires
	entryRequeued
	entryInBlob
)

// A StoredEntry is an entry as blocks and runs store it: with either its Message or a reference to the blob that
// holds that.
type StoredEntry struct {
	store.Entry
	Blob BlobRef
}

// Length returns the length of the message, whether it is inline or in a blob.
func (e *StoredEntry) Length() int { return len(e.Message) + int(e.Blob.Length) }

// AppendTo appends the encoding of e to b. At and Seq are stored as deltas from previous.
func (e *StoredEntry) AppendTo(b []byte, previous Position) []byte {
	flagsAt := len(b)
	b = append(b, 0)
	b = binary.AppendUvarint(b, e.Seq-previous.Seq)
	b = binary.AppendVarint(b, int64(e.At-previous.At))
	b = binary.AppendUvarint(b, uint64(e.Size))
	if e.Persistent {
		b[flagsAt] |= entryPersistent
	}
	if e.Expires != 0 {
		b[flagsAt] |= entryExpires
		b = binary.AppendVarint(b, int64(e.Expires-e.At))
	}
	if e.RequeueCount != 0 {
		b[flagsAt] |= entryRequeued
		b = binary.AppendUvarint(b, uint64(e.RequeueCount))
	}
	if e.Blob.Exists() {
		b[flagsAt] |= entryInBlob
		return e.Blob.AppendTo(b)
	}
	return append(binary.AppendUvarint(b, uint64(len(e.Message))), e.Message...)
}

// DecodeNext replaces e with the entry encoded after it. Message aliases the decoder's input.
func (e *StoredEntry) DecodeNext(d *Decoder) {
	flags := d.Uvarint()
	e.Seq += d.Uvarint()
	e.At += store.Instant(d.Varint())
	e.Size = uint32(d.Uvarint())
	e.Persistent = flags&entryPersistent != 0
	e.Expires, e.RequeueCount, e.Message, e.Blob = 0, 0, nil, BlobRef{}
	if flags&entryExpires != 0 {
		e.Expires = e.At + store.Instant(d.Varint())
	}
	if flags&entryRequeued != 0 {
		e.RequeueCount = uint32(d.Uvarint())
	}
	if flags&entryInBlob != 0 {
		e.Blob = d.BlobRef()
	} else {
		e.Message = d.Take(d.Uvarint())
	}
}

// Position returns the entry's sort key in a delay index.
func (e *StoredEntry) Position() Position { return Position{At: e.At, Seq: e.Seq} }
