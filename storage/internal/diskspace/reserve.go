package diskspace

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/settmq/sett/internal/datadir"
)

// The reserve is disk space that the store holds in placeholder files. When another program fills the disk,
// deleting them lets the store open, commit acknowledgements and reclaim space.
const (
	ReserveDirectory = "reserve"
	ReserveSize      = 40 << 20
	ReserveFileCount = 64

	// minHeadroom exceeds what a drained store and a Raft log may occupy. Otherwise the reserve itself could keep
	// the alarm raised.
	minHeadroom = 64 << 20
)

// EnsureReserve creates the missing files of the reserve, if that leaves minHeadroom above the free limit.
func (m *Monitor) EnsureReserve() error {
	hasHeadroom := m.freeBytes.Load() >= m.limit+ReserveSize+minHeadroom && m.freeInodes.Load() > inodeLimit+ReserveFileCount
	if !hasHeadroom || m.reserved.Swap(true) {
		return nil
	}
	dir := filepath.Join(m.dir, ReserveDirectory)
	err := os.MkdirAll(dir, 0o700)
	for i := 0; i < ReserveFileCount && err == nil; i++ {
		err = writeReserveFile(filepath.Join(dir, strconv.Itoa(i)), ReserveSize/ReserveFileCount)
	}
	if err != nil {
		m.reserved.Store(false)
	}
	return err
}

// writeReserveFile writes size random bytes, which no file system can compress.
func writeReserveFile(path string, size int64) error {
	if info, err := os.Stat(path); err == nil && info.Size() == size {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Close())
}

// releaseReserve deletes the reserve if free is below its size or file count, and reports whether it did.
func (m *Monitor) releaseReserve(free Free) bool {
	if free.Bytes >= ReserveSize && free.Inodes >= ReserveFileCount {
		return false
	}
	dir := filepath.Join(m.dir, ReserveDirectory)
	if _, err := os.Stat(dir); err != nil || os.RemoveAll(dir) != nil {
		return false
	}
	m.reserved.Store(false)
	_ = datadir.Sync(m.dir) // a journaling file system frees the blocks only after a sync
	return true
}
