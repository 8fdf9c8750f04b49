package codec

import (
	"encoding/binary"
	"math"
)

// A BlobID identifies a value that is stored once, in chunks: a large message, or a long record.
type BlobID [16]byte

// A BlobRef has what is needed to read or delete a blob. The zero value refers to no blob.
type BlobRef struct {
	ID     BlobID
	Length uint32
	Inline bool // its chunks are short enough to stay out of the value log
}

// Exists reports whether r refers to a blob.
func (r BlobRef) Exists() bool { return r.Length > 0 }

// Stride returns the length of every chunk but the last.
func (r BlobRef) Stride() int {
	if r.Inline {
		return MaxInlineLength
	}
	return MaxChunkLength
}

// ChunkCount returns the number of chunks.
func (r BlobRef) ChunkCount() int { return (int(r.Length) + r.Stride() - 1) / r.Stride() }

// ChunkLength returns the length of the chunk at index.
func (r BlobRef) ChunkLength(index int) int {
	return min(r.Stride(), int(r.Length)-index*r.Stride())
}

// AppendTo appends the encoding of r to b.
func (r BlobRef) AppendTo(b []byte) []byte {
	lengthAndFlag := uint64(r.Length) << 1
	if r.Inline {
		lengthAndFlag |= 1
	}
	return binary.AppendUvarint(append(b, r.ID[:]...), lengthAndFlag)
}

// BlobRef decodes a reference to a blob.
func (d *Decoder) BlobRef() (r BlobRef) {
	copy(r.ID[:], d.Take(uint64(len(r.ID))))
	lengthAndFlag := d.Uvarint()
	if length := lengthAndFlag >> 1; length == 0 || length > math.MaxUint32 {
		d.Fail()
	}
	r.Length, r.Inline = uint32(lengthAndFlag>>1), lengthAndFlag&1 != 0
	return r
}

// DecodeBlobRef decodes a value that holds exactly one BlobRef.
func DecodeBlobRef(value []byte) (BlobRef, error) {
	d := Decoder{Rest: value}
	ref := d.BlobRef()
	return ref, d.Finish()
}
