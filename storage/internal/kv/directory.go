package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/bits"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
)

// FormatLine is the contents of the FORMAT file.
const FormatLine = "sett data format 1\n"

// A Directory is a data directory that this process has locked.
type Directory struct {
	Path string
	file *os.File // holds the lock

	// The files that Badger will create when it next rotates its two logs.
	nextValueLog, nextMemtable string

	prefetcher   logPrefetcher
	cacheFlusher datadir.CacheFlusher
}

// LockDirectory locks the directory at path, and creates it if necessary.
func LockDirectory(path string) (*Directory, error) {
	file, err := datadir.Lock(path)
	if err != nil {
		return nil, err
	}
	return &Directory{Path: path, file: file, cacheFlusher: datadir.NewCacheFlusher()}, nil
}

// Unlock releases the directory.
func (d *Directory) Unlock() error { return d.file.Close() }

// Join returns the path of a file in the directory.
func (d *Directory) Join(name string) string { return filepath.Join(d.Path, name) }

// ListEntries is datadir.Contents for this directory.
func (d *Directory) ListEntries() ([]fs.DirEntry, error) { return datadir.Contents(d.Path) }

// CheckFormat accepts a directory in this version's format, or an empty one. It changes nothing.
func CheckFormat(path string) (empty bool, err error) {
	format, empty, err := datadir.ReadFormat(path)
	if err == nil && !empty && format != FormatLine && !isCorruptFormatLine(format) {
		err = fmt.Errorf("its format is %.40q, and this version reads only %q", strings.TrimSpace(format), strings.TrimSpace(FormatLine))
	}
	return empty, err
}

// WriteFormat writes FormatLine durably.
func (d *Directory) WriteFormat() error { return datadir.WriteFormat(d.Path, FormatLine) }

// isCorruptFormatLine reports whether line is FormatLine with one flipped bit, and no other format's.
func isCorruptFormatLine(line string) bool {
	if len(line) != len(FormatLine) {
		return false
	}
	flippedCount := 0
	for i := range len(line) {
		flippedCount += bits.OnesCount8(line[i] ^ FormatLine[i])
	}
	version := line[len(line)-2]
	return flippedCount == 1 && (version < '2' || version > '9')
}

// RepairFormat rewrites the format file of a directory that is known to be in this format.
func (d *Directory) RepairFormat(log *slog.Logger) error {
	line, _, err := datadir.ReadFormat(d.Path)
	if err != nil || line == FormatLine {
		return err
	}
	logRepair(log, d.Join(datadir.FormatFile), fmt.Errorf("%w: it holds %.40q", codec.ErrCorrupt, line))
	return d.WriteFormat()
}

// syncMemtables syncs the memtable logs, which a killed process may have written without syncing. Badger is about
// to replay them, and later commits will depend on them.
func (d *Directory) syncMemtables() error {
	entries, err := d.ListEntries()
	for _, e := range entries {
		if filepath.Ext(e.Name()) == ".mem" {
			err = errors.Join(err, datadir.Sync(d.Join(e.Name())))
		}
	}
	return err
}

// removeEmptyLogs removes the empty files that a crash leaves while Badger creates or deletes a log. Badger fails
// to open on them.
func (d *Directory) removeEmptyLogs() error {
	entries, err := d.ListEntries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		if ext := filepath.Ext(e.Name()); ext != ".mem" && ext != ".vlog" {
			continue
		}
		info, err := e.Info()
		if err == nil && info.Size() == 0 {
			err = os.Remove(d.Join(e.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Directory) valueLogPath(number int) string {
	return d.Join(fmt.Sprintf("%06d.vlog", number))
}
func (d *Directory) memtablePath(number int) string {
	return d.Join(fmt.Sprintf("%05d.mem", number))
}

// newestLogs returns the numbers of the newest value log and memtable, or zeros.
func (d *Directory) newestLogs() (valueLog, memtable int, err error) {
	entries, err := d.ListEntries()
	for _, e := range entries {
		digits, ext, _ := strings.Cut(e.Name(), ".")
		switch number, _ := strconv.Atoi(digits); ext {
		case "vlog":
			valueLog = max(valueLog, number)
		case "mem":
			memtable = max(memtable, number)
		}
	}
	return valueLog, memtable, err
}

// sync makes the names of Badger's logs durable, which Badger does not.
func (d *Directory) sync() error {
	valueLog, memtable, err := d.newestLogs()
	if err != nil {
		return err
	}
	d.nextValueLog, d.nextMemtable = d.valueLogPath(valueLog+1), d.memtablePath(memtable+1)
	d.prefetcher.setLogs(d.valueLogPath(valueLog), d.memtablePath(memtable))
	return d.file.Sync()
}

func (d *Directory) syncIfRotated() error {
	if unix.Access(d.nextValueLog, unix.F_OK) == nil || unix.Access(d.nextMemtable, unix.F_OK) == nil {
		return d.sync()
	}
	return nil
}

// LockExistingDirectory is LockDirectory for an offline check: the directory must exist, and may be read-only.
func LockExistingDirectory(path string) (*Directory, error) {
	file, err := datadir.LockExisting(path)
	if err != nil {
		return nil, err
	}
	return &Directory{Path: path, file: file}, nil
}

// HasValueLog reports whether the directory can be listed and holds a value log.
func (d *Directory) HasValueLog() bool {
	newest, _, _ := d.newestLogs()
	return newest != 0
}
