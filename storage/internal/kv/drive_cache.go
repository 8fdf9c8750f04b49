package kv

import "fmt"

// flushDriveCache completes an msync or an O_DSYNC write on macOS, and does nothing elsewhere.
func (d *Directory) flushDriveCache() error {
	if err := d.cacheFlusher.Flush(d.file); err != nil {
		return fmt.Errorf("flushing the drive's cache: %w", err)
	}
	return nil
}

// Badger logs these lines in every write, those of garbage collection included: the first after the
// msync of the value log, and the second after that of the memtable's log. Flushing at both keeps a
// value pointer from becoming durable before its value.
const (
	logValuesWritten   = "Writing to memtable"
	logPointersWritten = "Sending updates to subscribers"
)

// flushAfterWrite flushes the drive's cache if format marks the end of an msync. A failure is kept
// as Badger's first error, which fails the commit.
func (l *badgerLog) flushAfterWrite(format string) {
	if format != logValuesWritten && format != logPointersWritten {
		return
	}
	if err := l.flushDriveCache(); err != nil {
		l.Errorf("%v", err)
	}
}
