// Package raftlog implements raft.LogStore with append-only segment files.
//
// A broker's log is its whole traffic, so an append must cost one sync, and truncation must free disk
// space. raft-boltdb takes two syncs and never shrinks.
//
// Start reading at segment.go, which has the record format.
package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"

	"github.com/settmq/sett/internal/datadir"
)

const segmentSuffix = ".log"

// ErrCorrupt marks an entry that was written completely and is now invalid or missing.
var ErrCorrupt = errors.New("the Raft log is corrupt")

// A Log implements raft.LogStore. It keeps an entry's index, term, type and data.
type Log struct {
	dir         *os.File
	segmentSize int64

	cacheFlusher datadir.CacheFlusher

	deleteMu sync.Mutex // acquired first, so that segments are deleted in order

	writeMu sync.Mutex // held across a sync
	buffer  []byte

	mu       sync.RWMutex // write-locked only while writeMu is held
	segments []*segment   // none is empty
}

// Open verifies the log in the directory path, and truncates a torn last write. A new segment is started once the
// newest has segmentSize bytes.
func Open(path string, segmentSize int64) (*Log, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, segmentSize: segmentSize, cacheFlusher: datadir.NewCacheFlusher()}
	if err := l.loadSegments(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) loadSegments() error {
	names, err := l.dir.Readdirnames(0)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, segmentSuffix) })
	slices.Sort(names)
	for i, name := range names {
		first, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 64)
		if err != nil {
			return fmt.Errorf("%s is not a Raft log segment", filepath.Join(l.dir.Name(), name))
		}
		s, err := l.openSegment(first, 0)
		if err != nil {
			return err
		}
		l.segments = append(l.segments, s)
		data, err := os.ReadFile(s.file.Name())
		if err != nil {
			return err
		}
		var corrupt bool
		s.endOffsets, corrupt = scanSegment(first, data)
		if corrupt {
			return s.newCorruptionError(s.nextIndex())
		}
		if i > 0 && l.segments[i-1].nextIndex() != first {
			return l.segments[i-1].newCorruptionError(l.segments[i-1].nextIndex())
		}
	}
	if len(names) == 0 {
		return nil
	}
	// This also syncs what a killed process wrote last.
	return errors.Join(l.truncateTailLocked(l.segments[len(names)-1].nextIndex()), l.dir.Sync())
}

func (l *Log) openSegment(first uint64, flags int) (*segment, error) {
	file, err := os.OpenFile(filepath.Join(l.dir.Name(), fmt.Sprintf("%020d%s", first, segmentSuffix)), os.O_RDWR|unix.O_DSYNC|flags, 0o600)
	return &segment{file: file, firstIndex: first}, err
}

// Close releases the files.
func (l *Log) Close() error {
	err := l.dir.Close()
	for _, s := range l.segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

// Bounds returns the first index and the last, or zeros.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if n := len(l.segments); n > 0 {
		return l.segments[0].firstIndex, l.segments[n-1].nextIndex() - 1
	}
	return 0, 0
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.Bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.Bounds()
	return last, nil
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].nextIndex() > index })
	if i == len(l.segments) || index < l.segments[i].firstIndex {
		return raft.ErrLogNotFound
	}
	return l.segments[i].readEntry(index, entry)
}

// SizeAfter returns the size in bytes of the entries after index.
func (l *Log) SizeAfter(index uint64) (size int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range l.segments {
		size += s.size() - s.offset(index+1)
	}
	return size
}

// TruncationIndex returns the highest index that can be deleted while at least retainBytes remain, or zero. The
// newest segment always remains.
func (l *Log) TruncationIndex(retainBytes int64) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for i := len(l.segments) - 1; i > 0; i-- {
		retainBytes -= l.segments[i].size()
		if retainBytes <= 0 {
			return l.segments[i].firstIndex - 1
		}
	}
	return 0
}
