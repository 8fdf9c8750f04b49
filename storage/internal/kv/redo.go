package kv

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
)

const (
	redoFile = "REDO"
	redoSize = 512 << 10

	// From about this length, writing a batch twice costs more than Badger's second sync.
	maxRedoRecord = 64 << 10

	// A record is the salt, a checksum of the rest, the length of its pairs, the writer's clock,
	// and the pairs.
	saltLength  = 8
	checksumEnd = saltLength + crc32.Size
	redoHeader  = checksumEnd + 4 + 8
)

// A redoLog makes small batches durable with one write, where a transaction takes two syncs. It mirrors the
// writer's open transaction, and restarts when that is committed. Only records with the salt stored in Badger are
// valid. Each transaction stores a new salt, so records are replayed only onto the state that they were written
// on. The salt is random so that no message body can be mistaken for a record.
type redoLog struct {
	file *os.File
	salt [saltLength]byte
	end  int // of the synced records

	// A replica's batches are durable in its cluster's log, so its records only serve readers.
	memoryOnly bool

	record  []byte // the next one
	tooLong bool   // record lacks a part of the transaction, so it must not be synced
	values  *sync.Map

	flushDriveCache func() error
}

func (d *Directory) createRedoLog() error {
	if err := datadir.WriteSynced(d.Join(redoFile), make([]byte, redoSize)); err != nil {
		return err
	}
	return d.sync()
}

func (d *Directory) readRedoLog() ([]byte, error) {
	data, err := os.ReadFile(d.Join(redoFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) < redoSize {
		err = fmt.Errorf("%[1]s, which may hold the last commits, is missing or truncated: restore the original file, "+
			"or run 'truncate -s %[2]d %[1]s' in the directory, which loses nothing after a clean stop", redoFile, redoSize)
	}
	return data, err
}

func (d *Directory) openRedoLog() (*redoLog, error) {
	file, err := os.OpenFile(d.Join(redoFile), os.O_WRONLY|unix.O_DSYNC, 0)
	if err != nil {
		return nil, err
	}
	return &redoLog{file: file, flushDriveCache: d.flushDriveCache}, nil
}

// zeroFill writes the whole file, so that later writes change no metadata and allocate no blocks.
func (r *redoLog) zeroFill() error {
	_, err := r.file.WriteAt(make([]byte, redoSize), 0)
	return err
}

// restart returns the salt for the records to come. Badger must have it before the first.
func (r *redoLog) restart() (salt []byte) {
	rand.Read(r.salt[:])
	r.end, r.values, r.record, r.tooLong = 0, nil, r.record[:0], false
	return bytes.Clone(r.salt[:])
}

// add appends a pair to the next record and returns copies of key and value, which stay unchanged until restart.
// If the pair does not fit, it sets tooLong and returns its arguments.
func (r *redoLog) add(key, value []byte) (keptKey, keptValue []byte) {
	if len(r.record) == 0 {
		r.record = append(r.record, make([]byte, redoHeader)...)
	}
	start := len(r.record)
	length := start + len(key) + len(value) + 2*binary.MaxVarintLen32
	r.tooLong = r.tooLong || length > min(maxRedoRecord, redoSize-r.end)
	if r.tooLong {
		return key, value
	}
	r.record = codec.AppendPair(r.record, key, value)
	return (&codec.Decoder{Rest: r.record[start:]}).Pair()
}

// sync writes the next record, and then publishes its values to readers.
func (r *redoLog) sync(clock uint64) error {
	record := r.record
	if len(record) == 0 {
		return nil
	}
	if !r.memoryOnly {
		if err := r.write(record, clock); err != nil {
			return err
		}
	}
	r.end, r.record = r.end+len(record), record[len(record):]

	if r.values == nil {
		r.values = new(sync.Map)
	}
	for d := (codec.Decoder{Rest: record[redoHeader:]}); d.More(); {
		// A deleted value is not removed: an older view may need it, and no newer view reads it.
		if key, value := d.Pair(); len(value) > 0 {
			r.values.Store(string(key), value)
		}
	}
	return nil
}

func (r *redoLog) write(record []byte, clock uint64) error {
	copy(record, r.salt[:])
	binary.BigEndian.PutUint32(record[checksumEnd:], uint32(len(record)-redoHeader))
	binary.BigEndian.PutUint64(record[checksumEnd+4:], clock)
	binary.BigEndian.PutUint32(record[saltLength:], crc32.ChecksumIEEE(record[checksumEnd:]))
	if _, err := r.file.WriteAt(record, int64(r.end)); err != nil {
		return err
	}
	return r.flushDriveCache()
}

// A redoScan is what a redo log holds.
type redoScan struct {
	pairs []byte
	clock uint64
	end   int // of the intact records
	lost  int // records after a corrupt one; with none after it, it may only be unfinished
}

func scanRedoLog(data, salt []byte) (found redoScan) {
	if len(salt) != saltLength {
		return found
	}
	for len(data) >= redoHeader && bytes.HasPrefix(data, salt) {
		end := redoHeader + int(binary.BigEndian.Uint32(data[checksumEnd:]))
		if end > len(data) || crc32.ChecksumIEEE(data[checksumEnd:end]) != binary.BigEndian.Uint32(data[saltLength:]) {
			break
		}
		found.clock, found.end = binary.BigEndian.Uint64(data[checksumEnd+4:]), found.end+end
		found.pairs, data = append(found.pairs, data[redoHeader:end]...), data[end:]
	}
	found.lost = bytes.Count(bytes.TrimPrefix(data, salt), salt)
	return found
}
