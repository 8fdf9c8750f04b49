package kv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settmq/sett/storage/internal/diskspace"
)

// Badger's log is its only way to call back, so the guards depend on these format strings, on their
// arguments and on where they are logged. The tests pin all three.
const (
	logUnreadableValue    = "Unable to read: Key: %v, Version : %v, meta: %v, userMeta: %v"
	logUnreadableVersion  = "Key: %v, Version : %v, meta: %v, userMeta: %v valuePointer: %+v"
	logInvalidRead        = "Invalid read: vp: %+v"
	logOpenFailed         = "Received err: %v. Cleaning up..."
	logMemtableNotCreated = "Got error: %v for id: %d\n"
	logValueSyncFailed    = "Error while curlf sync: %v\n"
	logFlushStarted       = "Flushing memtable, mt.size=%d size of flushChan: %d\n"
	logFlushFailed        = "error flushing memtable to disk: %v, retrying"
	logCompactionOutput   = "[%d] LOG Compact. Added %d keys. Skipped %d keys. Iteration took: %v"
	logCompactionInputEnd = "Discard stats: %v"
	logCompactionDone     = "[Compactor: %d] Compaction for level: %d DONE"
	logCompactionFailed   = "[Compactor: %d] LOG Compact FAILED with error: %+v: %+v"
	logRewriteStarted     = "Rewriting fid: %d"
	logCloseStarted       = "Closing database"
	logCompactionsStopped = "Stopping garbage collection of values."

	errorCompactionRefused = "there is a non-empty level"
)

// A badgerLog passes on what Badger logs, calls the guards, and keeps Badger's first error: that is
// the only sign of some failures, such as a failed sync of the value log.
type badgerLog struct {
	log     *slog.Logger
	dir     *Directory
	disk    *diskspace.Monitor
	tables  *tableGuard
	writeMu *sync.Mutex // the store's
	failure atomic.Pointer[error]

	rewrittenLog atomic.Uint32 // the value log that garbage collection last began to rewrite

	flushDriveCache func() error
}

func (l *badgerLog) Errorf(format string, args ...any) {
	// These describe a value that cannot be read, which readValue deals with.
	if strings.HasPrefix(format, logUnreadableValue) || format == logUnreadableVersion || format == logInvalidRead {
		l.print(slog.LevelDebug, format, args)
		return
	}
	err := errors.New(formatOneLine(format, args...))
	l.failure.CompareAndSwap(nil, &err)
	l.print(slog.LevelError, format, args)
	switch format {
	case logOpenFailed:
		l.tables.markOpened() // Badger is about to wait for its compactions
	case logMemtableNotCreated:
		_ = l.tables.fail(err) // every read now dereferences a nil memtable
	case logFlushFailed:
		l.tables.compactions.failFlush(err)
	case logValueSyncFailed:
		l.resyncValueLog()
	}
}

// resyncValueLog rewrites and syncs the value log after a failed sync, because Badger still commits pointers to
// those values. They may replace the only durable copy of a message, so a second failure aborts the process.
func (l *badgerLog) resyncValueLog() {
	if err := l.dir.rewriteNewestValueLog(); err != nil {
		panic(fmt.Errorf("aborting, so that no commit refers to values that are not on disk: %w", err))
	}
}

func (l *badgerLog) Warningf(format string, args ...any) {
	if format != logCompactionFailed {
		l.print(slog.LevelWarn, format, args)
		return
	}
	if strings.HasPrefix(fmt.Sprint(args[1]), errorCompactionRefused) { // before it began
		l.print(slog.LevelDebug, "%v", args[1:2])
		return
	}
	l.tables.compactions.end(args[0].(int), errors.New(formatOneLine("a compaction failed: %v", args[1])))
}

// Infof is the last call before garbage collection reads the newest version, which races with a
// commit's setting it. Nothing tells when it has, so commits pause for a moment.
func (l *badgerLog) Infof(format string, args ...any) {
	if format == logRewriteStarted {
		l.rewrittenLog.Store(args[0].(uint32))
		l.writeMu.Lock()
		time.AfterFunc(time.Millisecond, l.writeMu.Unlock)
	}
}

func (l *badgerLog) Debugf(format string, args ...any) {
	l.flushAfterWrite(format)
	switch format {
	case logFlushStarted:
		l.tables.noteFlush()
	case logCompactionOutput: // the only call between filling a table and creating its file
		l.disk.WaitForTableSpace()
		l.tables.compactions.noteOutput(args[0].(int), args[1].(uint64), args[2].(uint64))
	case logCompactionInputEnd:
		l.tables.compactions.noteEndOfInput()
	case logCompactionDone:
		l.tables.compactions.end(args[0].(int), nil)
	case logCloseStarted:
		l.tables.beginClose()
	case logCompactionsStopped:
		l.tables.finishClose()
	}
}

func (l *badgerLog) print(level slog.Level, format string, args []any) {
	l.log.Log(context.Background(), level, "badger", "detail", formatOneLine(format, args...))
}

func formatOneLine(format string, args ...any) string {
	return strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
}

func (l *badgerLog) err() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}
