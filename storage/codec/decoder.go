// Package codec encodes the values that the store writes and the batches that a cluster replicates. It does no I/O.
//
// Start with EncodeBatch for the replicated format, and StoredEntry for the encoding of one entry. Every encoding is
// a part of data format 1 or cluster format 1, and must not change.
package codec

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrCorrupt marks a stored value that is missing, fails its checksum or cannot be decoded.
var ErrCorrupt = errors.New("corrupt data")

// A Decoder reads fields from the front of Rest. After an invalid field, Err is ErrCorrupt and every method
// returns zero.
type Decoder struct {
	Rest []byte
	Err  error
}

// Fail marks the value as corrupt.
func (d *Decoder) Fail() { d.Rest, d.Err = nil, ErrCorrupt }

// More reports whether any bytes are left.
func (d *Decoder) More() bool { return len(d.Rest) > 0 }

// Uvarint reads an unsigned varint.
func (d *Decoder) Uvarint() uint64 {
	v, n := binary.Uvarint(d.Rest)
	if n <= 0 {
		d.Fail()
		return 0
	}
	d.Rest = d.Rest[n:]
	return v
}

// Varint reads a zigzag-encoded varint.
func (d *Decoder) Varint() int64 {
	v := d.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Int32 reads an unsigned varint of at most math.MaxInt32.
func (d *Decoder) Int32() int32 {
	v := d.Uvarint()
	if v > math.MaxInt32 {
		d.Fail()
		return 0
	}
	return int32(v)
}

// Count reads a number of items that each take at least a byte.
func (d *Decoder) Count() int {
	n := d.Uvarint()
	if n > uint64(len(d.Rest)) {
		d.Fail()
		return 0
	}
	return int(n)
}

// Take returns the next n bytes without copying them.
func (d *Decoder) Take(n uint64) []byte {
	if n > uint64(len(d.Rest)) {
		d.Fail()
		return nil
	}
	taken := d.Rest[:n:n]
	d.Rest = d.Rest[n:]
	return taken
}

// Pair reads what AppendPair wrote.
func (d *Decoder) Pair() (key, value []byte) { return d.Take(d.Uvarint()), d.Take(d.Uvarint()) }

// AppendPair appends key and value to b, each after its length.
func AppendPair(b, key, value []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(key))), key...)
	return append(binary.AppendUvarint(b, uint64(len(value))), value...)
}

// Finish returns ErrCorrupt if a field was invalid or any bytes are left.
func (d *Decoder) Finish() error {
	if d.More() {
		d.Fail()
	}
	return d.Err
}

// AppendUvarints appends each value to b as an unsigned varint.
func AppendUvarints(b []byte, values ...uint64) []byte {
	for _, v := range values {
		b = binary.AppendUvarint(b, v)
	}
	return b
}
