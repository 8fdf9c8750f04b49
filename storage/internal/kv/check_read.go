package kv

import (
	"errors"
	"io"
	"os"
	"syscall"
)

const (
	readAttempts = 3
	sectorSize   = 4 << 10
)

var errUnstableRead = errors.New("two reads of a file returned different data; copy the directory to a working disk, and check the copy")

// readWithRetries fills data, so that a transient I/O error is not taken for corruption.
func readWithRetries(file io.ReaderAt, data []byte, offset int64) (err error) {
	for range readAttempts {
		if _, err = file.ReadAt(data, offset); !errors.Is(err, syscall.EIO) {
			break
		}
	}
	return err
}

// readSectors returns the contents of a file, with zeros for the sectors that the disk cannot read.
func readSectors(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	if err := readWithRetries(file, data, 0); !errors.Is(err, syscall.EIO) {
		return data, err
	}
	for offset := 0; offset < len(data); offset += sectorSize {
		sector := data[offset:min(offset+sectorSize, len(data))]
		if err := readWithRetries(file, sector, int64(offset)); errors.Is(err, syscall.EIO) {
			clear(sector)
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}
