package wire

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/settmq/sett/core/field"
)

const maxShortString = 255

// A writer appends a method's arguments.
type writer struct {
	buf []byte
}

func (w *writer) octet(n uint8)     { w.buf = append(w.buf, n) }
func (w *writer) short(n uint16)    { w.buf = binary.BigEndian.AppendUint16(w.buf, n) }
func (w *writer) long(n uint32)     { w.buf = binary.BigEndian.AppendUint32(w.buf, n) }
func (w *writer) longlong(n uint64) { w.buf = binary.BigEndian.AppendUint64(w.buf, n) }

func (w *writer) shortstr(s string) {
	if len(s) > maxShortString {
		s = truncateShortString(s)
	}
	w.octet(uint8(len(s)))
	w.buf = append(w.buf, s...)
}

func (w *writer) longstr(s string) {
	w.long(uint32(len(s)))
	w.buf = append(w.buf, s...)
}

func (w *writer) table(t field.Table) {
	raw := t.Encode()
	w.long(uint32(len(raw)))
	w.buf = append(w.buf, raw...)
}

// bits packs one octet, lowest bit first.
func (w *writer) bits(flags ...bool) {
	var octet byte
	for i, flag := range flags {
		octet |= bit(flag) << i
	}
	w.octet(octet)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// truncateShortString cuts a string that is too long for a short string, without splitting a character.
func truncateShortString(s string) string {
	end := maxShortString
	for end > maxShortString-(utf8.UTFMax-1) && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}
