package kv

import (
	"hash/crc32"
	"math/bits"
)

// A frameFormat describes bytes that carry their own CRC-32: a table block, a log entry or a record.
// A CRC-32 identifies the position of one flipped bit, which protects the files that are still being
// written and so have no parity.
type frameFormat struct {
	polynomial uint32
	// split returns the checksummed bytes of the frame in data, the bytes that store the checksum, and
	// its value. body is nil if data holds no well-formed frame.
	split func(data []byte) (body, stored []byte, checksum uint32)
}

// syndrome is zero for an intact frame.
func (f frameFormat) syndrome(body []byte, checksum uint32) uint32 {
	return crc32.Checksum(body, crc32.MakeTable(f.polynomial)) ^ checksum
}

func (f frameFormat) isIntact(data []byte) bool {
	body, _, checksum := f.split(data)
	return body != nil && f.syndrome(body, checksum) == 0
}

// correctSingleBit flips the one bit of data that makes a corrupt frame intact, and reports whether
// there is such a bit. framing is the part of data that split parses, where each bit has to be tried.
func (f frameFormat) correctSingleBit(data, framing []byte) bool {
	if f.tryEachBit(data, framing) {
		return true
	}
	body, stored, checksum := f.split(data)
	if body == nil {
		return false
	}
	syndrome := f.syndrome(body, checksum)
	if bits.OnesCount32(syndrome) == 1 {
		return f.tryEachBit(data, stored)
	}
	// The CRC is linear: a flipped bit changes it by the register's state after the bits that follow.
	state := uint32(1)
	for bit := 8*len(body) - 1; bit >= 0; bit-- {
		state = state>>1 ^ f.polynomial&-(state&1)
		if state == syndrome {
			return f.tryEachBit(data, body[bit/8:][:1])
		}
	}
	return false
}

// tryEachBit leaves data unchanged unless flipping one bit of part, a subslice, makes it intact.
func (f frameFormat) tryEachBit(data, part []byte) bool {
	for bit := range 8 * len(part) {
		part[bit/8] ^= 1 << (bit % 8)
		if f.isIntact(data) {
			return true
		}
		part[bit/8] ^= 1 << (bit % 8)
	}
	return false
}
