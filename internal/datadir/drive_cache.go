package datadir

import (
	"os"
	"runtime"
)

// A CacheFlusher makes the drive that holds a file write its volatile cache to the medium. It is
// nil on a platform where msync and O_DSYNC already do so.
type CacheFlusher func(*os.File) error

// NewCacheFlusher returns the CacheFlusher of this platform. On macOS, msync, fsync and O_DSYNC
// only pass data to the drive. F_FULLFSYNC, which os.File.Sync uses there, flushes the drive's
// whole cache, whichever file it is called on.
func NewCacheFlusher() CacheFlusher {
	if runtime.GOOS == "darwin" {
		return (*os.File).Sync
	}
	return nil
}

// Flush flushes the cache of the drive that holds file, if the platform needs that.
func (flush CacheFlusher) Flush(file *os.File) error {
	if flush == nil {
		return nil
	}
	return flush(file)
}
