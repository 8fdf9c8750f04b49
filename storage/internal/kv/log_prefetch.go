package kv

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Badger writes its logs through memory maps. Linux reads ahead into folios of up to 2 MiB, and writes back a
// whole folio for each commit that dirties it. Memory that is prefetched with MADV_WILLNEED is cached in single OS
// pages, so small commits prefetch the range that they are about to write.
const (
	maxSmallCommit = 256 << 10
	prefetchLength = 4 << 20
	prefetchStep   = 128 << 10 // a longer request may be cut short
)

// A logPrefetcher prefetches ahead of the writes to Badger's logs.
type logPrefetcher struct {
	logs                         []string
	writtenBytes, nextPrefetchAt int64 // Writer.WrittenBytes at the last commit, and at which to prefetch again
}

func (c *logPrefetcher) setLogs(logs ...string) { c.logs, c.nextPrefetchAt = logs, 0 }

func (c *logPrefetcher) prefetchAfter(written int64) {
	small := written-c.writtenBytes <= maxSmallCommit
	c.writtenBytes = written
	if written < c.nextPrefetchAt || !small {
		return
	}
	c.nextPrefetchAt = written + prefetchLength/4
	for _, log := range c.logs {
		_ = prefetchUnwritten(log) // only speed depends on it
	}
}

// prefetchUnwritten loads the pages that follow the written part of a sparse file.
func prefetchUnwritten(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	end, err := file.Seek(0, unix.SEEK_HOLE)
	if err != nil {
		return err
	}
	pages, err := unix.Mmap(int(file.Fd()), end-end%prefetchStep, prefetchLength, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	for at := 0; at < len(pages) && err == nil; at += prefetchStep {
		err = unix.Madvise(pages[at:][:prefetchStep], unix.MADV_WILLNEED)
	}
	return errors.Join(err, unix.Munmap(pages))
}
