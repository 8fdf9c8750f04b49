package storage

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

var errBadBackup = errors.New("the backup is corrupt")

// A frameWriter writes the frames of a backup. A frame is two 32-bit lengths, a key, a value, and the
// checksum of all the frames so far.
type frameWriter struct {
	w   *bufio.Writer
	sum uint32
}

func (f *frameWriter) write(key, value []byte) error {
	lengths := binary.BigEndian.AppendUint32(make([]byte, 0, 8), uint32(len(key)))
	lengths = binary.BigEndian.AppendUint32(lengths, uint32(len(value)))
	for _, part := range [...][]byte{lengths, key, value} {
		f.sum = crc32.Update(f.sum, crc32.IEEETable, part)
		_, _ = f.w.Write(part) // an error sticks until the last write
	}
	_, err := f.w.Write(binary.BigEndian.AppendUint32(lengths[:0], f.sum))
	return err
}

type frameReader struct {
	r   io.Reader
	sum uint32
}

func (f *frameReader) read() (key, value []byte, err error) {
	var lengths [8]byte
	if err := readFull(f.r, lengths[:]); err != nil {
		return nil, nil, err
	}
	keyLength, valueLength := binary.BigEndian.Uint32(lengths[:]), binary.BigEndian.Uint32(lengths[4:])
	if keyLength > uint32(keyspace.MaxKeyLength) || valueLength > codec.MaxChunkLength {
		return nil, nil, errBadBackup
	}
	end := keyLength + valueLength
	frame := make([]byte, end+crc32.Size)
	if err := readFull(f.r, frame); err != nil {
		return nil, nil, err
	}
	f.sum = crc32.Update(crc32.Update(f.sum, crc32.IEEETable, lengths[:]), crc32.IEEETable, frame[:end])
	if f.sum != binary.BigEndian.Uint32(frame[end:]) {
		return nil, nil, errBadBackup
	}
	return frame[:keyLength], frame[keyLength:end], nil
}

func readFull(r io.Reader, b []byte) error {
	_, err := io.ReadFull(r, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the backup is cut short")
	}
	return err
}
