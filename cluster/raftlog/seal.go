package raftlog

import (
	"bytes"
	"encoding/binary"
)

// A seal follows the last record of the log and names the next index. It shows that the write
// before it was completed, so Open reports a bad checksum there as corruption and does not drop
// acknowledged entries as a torn write. The next record overwrites it, and the first release
// truncates it like any other incomplete record.
const sealMagic = "\x00sett-seal\x00"

func encodeSeal(next uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte(sealMagic), next)
}

// hasSealAfter reports whether data ends, but for padding, in a seal of an index above next.
func hasSealAfter(data []byte, next uint64) bool {
	offset := bytes.LastIndex(data, []byte(sealMagic))
	if offset < 0 || len(data)-offset < len(encodeSeal(0)) {
		return false
	}
	rest := data[offset+len(sealMagic):]
	sealed := binary.BigEndian.Uint64(rest)
	// Every record has a header, which bounds how many can lie before the seal.
	return sealed > next && sealed-next <= uint64(offset/headerSize) && len(bytes.TrimRight(rest[8:], "\x00")) == 0
}

// Seal durably marks every stored entry as completely written. It syncs as an append does, so it
// also serves to measure the disk. The log stays usable after an error.
func (l *Log) Seal() error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if len(l.segments) == 0 {
		return nil
	}
	newest := l.segments[len(l.segments)-1]
	if _, err := newest.file.WriteAt(encodeSeal(newest.nextIndex()), newest.size()); err != nil {
		return err
	}
	return l.cacheFlusher.Flush(newest.file)
}
