package wire

import (
	"encoding/binary"
	"errors"

	"github.com/settmq/sett/core/field"
)

var errShort = errors.New("the payload is cut short")

// A reader takes a method's arguments from its payload. After its first error it returns zeros.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) take(n uint32) []byte {
	if r.err == nil && uint64(n) > uint64(len(r.rest)) {
		r.err = errShort
	}
	if r.err != nil {
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number(size uint32) uint64 {
	var padded [8]byte
	copy(padded[8-size:], r.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

func (r *reader) octet() uint8     { return uint8(r.number(1)) }
func (r *reader) short() uint16    { return uint16(r.number(2)) }
func (r *reader) long() uint32     { return uint32(r.number(4)) }
func (r *reader) longlong() uint64 { return r.number(8) }
func (r *reader) shortstr() string { return string(r.take(uint32(r.octet()))) }
func (r *reader) longstr() string  { return string(r.take(r.long())) }

// bits unpacks one octet, lowest bit first. A nil skips a reserved bit.
func (r *reader) bits(flags ...*bool) {
	octet := r.octet()
	for i, flag := range flags {
		if flag != nil {
			*flag = octet>>i&1 != 0
		}
	}
}

func (r *reader) table() field.Table {
	raw := field.Raw(r.take(r.long()))
	if err := raw.Validate(); err != nil {
		r.err = err
		return nil
	}
	return raw.Decode()
}
