package raftlog

import (
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/raft"
)

const (
	maxRetainedBufferSize = 1 << 20

	// A write that extends a file also waits for the file system's journal. So one below smallWriteSize appends
	// paddingSize zeros, which later writes overwrite without extending the file.
	smallWriteSize = 32 << 10
	paddingSize    = 256 << 10
)

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. An empty log may begin at any index. After an error the log
// must be opened again.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	s, err := l.selectSegmentLocked(entries[0].Index)
	if err != nil {
		return err
	}
	start, records := s.size(), l.buffer[:0]
	endOffsets := make([]uint32, len(entries))
	for i, entry := range entries {
		records = appendRecord(records, entry, i == 0)
		endOffsets[i] = uint32(start) + uint32(len(records))
	}
	if start+int64(len(records)) > s.fileSize && len(records) < smallWriteSize {
		records = append(records, make([]byte, min(paddingSize, l.segmentSize))...)
	}
	s.fileSize = max(s.fileSize, start+int64(len(records)))
	if cap(records) <= maxRetainedBufferSize {
		l.buffer = records
	}
	if _, err := s.file.WriteAt(records, start); err != nil {
		return err
	}
	if err := l.cacheFlusher.Flush(s.file); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	s.endOffsets = append(s.endOffsets, endOffsets...)
	if start == 0 {
		l.segments = append(l.segments, s)
	}
	return nil
}

func (l *Log) selectSegmentLocked(index uint64) (*segment, error) {
	if n := len(l.segments); n > 0 {
		newest := l.segments[n-1]
		if index != newest.nextIndex() {
			return nil, fmt.Errorf("non-contiguous Raft log append: index=%d, last index=%d", index, newest.nextIndex()-1)
		}
		if newest.size() < l.segmentSize {
			return newest, nil
		}
	}
	s, err := l.openSegment(index, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	return s, l.dir.Sync()
}

// DeleteRange implements raft.LogStore for a suffix of the log, and through TruncateHead for a prefix.
func (l *Log) DeleteRange(minIndex, maxIndex uint64) error {
	if _, last := l.Bounds(); maxIndex < last {
		return l.TruncateHead(maxIndex)
	}
	l.deleteMu.Lock()
	defer l.deleteMu.Unlock()
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.truncateTailLocked(minIndex)
}

// truncateTailLocked deletes the entries from minIndex on, the newest segment first, so that a crash leaves no
// gap.
func (l *Log) truncateTailLocked(minIndex uint64) error {
	for n := len(l.segments); n > 0; n-- {
		s := l.segments[n-1]
		if s.firstIndex < minIndex {
			return s.truncate(min(minIndex, s.nextIndex()))
		}
		l.segments = l.segments[:n-1]
		if err := l.removeSegment(s); err != nil {
			return err
		}
	}
	return nil
}

// TruncateHead deletes the segments that end at or before maxIndex, except the newest. It does not block appends
// while the file system frees the space.
func (l *Log) TruncateHead(maxIndex uint64) error {
	l.deleteMu.Lock()
	defer l.deleteMu.Unlock()
	for {
		var oldest *segment
		l.writeMu.Lock()
		l.mu.Lock()
		if len(l.segments) > 1 && l.segments[0].nextIndex() <= maxIndex+1 {
			oldest = l.segments[0]
			l.segments[0] = nil
			l.segments = l.segments[1:]
		}
		l.mu.Unlock()
		l.writeMu.Unlock()
		if oldest == nil {
			return nil
		}
		if err := l.removeSegment(oldest); err != nil {
			return err
		}
	}
}

func (l *Log) removeSegment(s *segment) error {
	return errors.Join(os.Remove(s.file.Name()), s.file.Close(), l.dir.Sync())
}
