package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// A repair builds a new store in a subdirectory, and then swaps the files. The data directory may be
// a mount point, so it cannot be renamed itself.
const (
	repairNewDir          = "repair-new"
	repairOldDir          = "repair-old"     // the original files, while they are being moved
	repairPreservedPrefix = "before-repair-" // the same directory afterwards, with a number
	repairReportFile      = "PROBLEMS.json"

	// repairFormatLine is the format during the swap. Every release refuses it, and quotes it.
	repairFormatLine = "unfinished: run sett check --repair\n"
)

// A directorySwap replaces the files of a data directory with those in repairNewDir. Writing
// repairFormatLine commits it; from then on, finish can be repeated after a crash at any point.
type directorySwap struct {
	dir        *kv.Directory
	beforeStep func() error // lets a test interrupt it
}

func (s directorySwap) runSteps(steps ...func() error) error {
	for _, step := range steps {
		if err := s.beforeStep(); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// discard removes what a repair that was never committed has left.
func (s directorySwap) discard() error {
	return errors.Join(os.RemoveAll(s.dir.Join(repairNewDir)), os.RemoveAll(s.dir.Join(repairOldDir)))
}

// commit saves the problems, so that a repair that is interrupted later can still name them.
func (s directorySwap) commit(problems Problems) error {
	report, _ := json.MarshalIndent(problems, "", "  ") // they have only strings and numbers
	oldPath := s.dir.Join(repairOldDir)
	return s.runSteps(
		func() error { return os.Mkdir(oldPath, 0o700) },
		func() error { return datadir.WriteSynced(filepath.Join(oldPath, repairReportFile), report) },
		func() error { return datadir.WriteFormat(oldPath, kv.FormatLine) }, // this syncs both directories
		func() error { return datadir.WriteFormat(s.dir.Path, repairFormatLine) },
	)
}

// finish returns the saved problems, and the directory that keeps the original files.
func (s directorySwap) finish() (report Report, _ error) {
	oldPath, newPath := s.dir.Join(repairOldDir), s.dir.Join(repairNewDir)
	keptCount := findLastPreservedNumber(s.dir)
	if _, err := os.Stat(oldPath); err == nil {
		keptCount++
		err := s.runSteps(
			func() error { return s.moveStoreFiles(s.dir.Path, oldPath) },
			func() error { return os.Rename(oldPath, preservedPath(s.dir, keptCount)) },
			func() error { return datadir.Sync(s.dir.Path) },
		)
		if err != nil {
			return report, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return report, err
	}
	report.OriginalFiles = preservedPath(s.dir, keptCount)
	saved, err := os.ReadFile(filepath.Join(report.OriginalFiles, repairReportFile))
	if err == nil {
		err = json.Unmarshal(saved, &report.Problems)
	}
	if err != nil {
		report.Problems.Addf("the list of problems that the repair saved cannot be read: %v", err)
	}
	return report, s.runSteps(
		func() error { return s.moveStoreFiles(newPath, s.dir.Path) },
		s.dir.WriteFormat,
		func() error { return os.RemoveAll(newPath) },
	)
}

func preservedPath(d *kv.Directory, number int) string {
	return d.Join(fmt.Sprintf("%s%d", repairPreservedPrefix, number))
}

func findLastPreservedNumber(d *kv.Directory) (last int) {
	entries, _ := d.ListEntries() // reading or moving the files reports an error of listing them
	for _, entry := range entries {
		var number int
		if _, err := fmt.Sscanf(entry.Name(), repairPreservedPrefix+"%d", &number); err == nil {
			last = max(last, number)
		}
	}
	return last
}

func (s directorySwap) moveStoreFiles(from, to string) error {
	entries, err := datadir.Contents(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if name == datadir.FormatFile || name == diskspace.ReserveDirectory || name == repairNewDir || name == repairOldDir || strings.HasPrefix(name, repairPreservedPrefix) {
			continue
		}
		if err := s.runSteps(func() error { return os.Rename(filepath.Join(from, name), filepath.Join(to, name)) }); err != nil {
			return err
		}
	}
	return errors.Join(datadir.Sync(to), datadir.Sync(from))
}
