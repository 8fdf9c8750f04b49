package kv

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/diskspace"
)

const (
	// collectRatio is the dead part of a value log from which its live values are moved out.
	collectRatio = 0.4

	// discardFile is Badger's table of dead bytes by value log. Its rows are two 64-bit numbers.
	discardFile      = "DISCARD"
	discardRowLength = 16
)

// ValueLogStats describes the garbage in one value log.
type ValueLogStats struct {
	Number    int
	DeadBytes int64
	size      int64
}

func (stats ValueLogStats) live() int64 { return max(0, stats.size-logHeaderLength-stats.DeadBytes) }

// IsCollectable reports whether at least collectRatio of the log is dead.
func (stats ValueLogStats) IsCollectable() bool {
	return float64(stats.DeadBytes) >= collectRatio*float64(stats.size)
}

// CollectValueLogs rewrites the collectable value logs, one at a time. It skips a corrupt log that still has live
// values, since Badger would drop all values after the corruption.
func (db *DB) CollectValueLogs() (corruptionErr error) {
	for corrupt := map[int]bool{}; !db.isClosing(); {
		newest, _, err := db.dir.newestLogs()
		if err != nil {
			return err
		}
		if err := db.dir.clearInvalidGarbage(); err != nil {
			return err
		}
		logs, err := db.dir.listGarbageLogs()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(logs, func(stats ValueLogStats) bool {
			return stats.Number < newest && !corrupt[stats.Number] && stats.IsCollectable() && !db.collector.isRewritten(stats.Number)
		})
		if i < 0 {
			return corruptionErr
		}
		switch err := db.collectValueLog(logs[i]); {
		case db.Failure() != nil:
			return db.Failure()
		case errors.Is(err, codec.ErrCorrupt):
			corrupt[logs[i].Number], corruptionErr = true, err
		case errors.Is(err, badger.ErrNoRewrite):
			return corruptionErr
		case err != nil:
			return err
		}
	}
	return ErrClosed
}

func (db *DB) collectValueLog(log ValueLogStats) (err error) {
	if err := db.collector.checkCollectable(log.Number); err != nil {
		return err
	}
	if err := db.disk.Check(diskspace.Request{Bytes: log.live(), MinFree: diskspace.MinForReclaiming / 2}); err != nil {
		return err
	}

	// Badger considers only the log with the most dead bytes, so the counts of otherLogs are subtracted during the
	// rewrite.
	otherLogs, err := db.dir.listGarbageLogs()
	if err != nil {
		return err
	}
	otherLogs = slices.DeleteFunc(otherLogs, func(stats ValueLogStats) bool { return stats.Number == log.Number || stats.DeadBytes < log.DeadBytes })
	if err := db.dir.addGarbage(otherLogs, -1); err != nil {
		return err
	}
	err = db.collector.rewrite(db.badgerLog, db.lockAndVerifyDurability)
	if err = cmp.Or(db.dir.addGarbage(otherLogs, 1), err); err != nil {
		return fmt.Errorf("collecting garbage: %w", err)
	}
	return nil
}

// lockAndVerifyDurability completes the durability of what Badger has written on its own.
func (db *DB) lockAndVerifyDurability() error {
	db.hooks.WriteMu.Lock()
	defer db.hooks.WriteMu.Unlock()
	return db.verifyDurability()
}

// clearInvalidGarbage zeroes the counts that only corruption of the table explains. Badger would pick
// such a row every time, and loops forever on one that is out of order.
func (d *Directory) clearInvalidGarbage() error {
	file, err := os.OpenFile(d.Join(discardFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = d.visitDiscardRows(func(number int, dead, offset int64) error {
		if dead == 0 {
			return nil
		}
		_, err := os.Stat(d.valueLogPath(number))
		if dead < 0 || errors.Is(err, fs.ErrNotExist) {
			_, err = file.WriteAt(make([]byte, 8), offset)
		}
		return err
	})
	return errors.Join(err, file.Close())
}

// visitDiscardRows calls visit with each row of the DISCARD file, and the offset of the row's count.
func (d *Directory) visitDiscardRows(visit func(number int, dead, offset int64) error) error {
	table, err := os.ReadFile(d.Join(discardFile))
	for at := 0; err == nil && at+discardRowLength <= len(table) && binary.BigEndian.Uint64(table[at:]) != 0; at += discardRowLength {
		err = visit(int(binary.BigEndian.Uint64(table[at:])), int64(binary.BigEndian.Uint64(table[at+8:])), int64(at+8))
	}
	return err
}

// listGarbageLogs returns the value logs that have dead bytes, in descending order of those.
func (d *Directory) listGarbageLogs() (logs []ValueLogStats, _ error) {
	err := d.visitDiscardRows(func(number int, dead, _ int64) error {
		if dead <= 0 {
			return nil
		}
		info, err := os.Stat(d.valueLogPath(number))
		if err == nil {
			logs = append(logs, ValueLogStats{Number: number, DeadBytes: dead, size: info.Size()})
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	slices.SortStableFunc(logs, func(a, b ValueLogStats) int { return cmp.Compare(b.DeadBytes, a.DeadBytes) })
	return logs, err
}

// readNewestLogStats describes the log that Badger is writing, whose file is longer than its contents.
func (d *Directory) readNewestLogStats() (log ValueLogStats, err error) {
	if log.Number, _, err = d.newestLogs(); err != nil {
		return log, err
	}
	info, err := os.Stat(d.valueLogPath(log.Number))
	if err != nil {
		return log, err
	}
	log.size = diskspace.AllocatedBytes(info)
	err = d.visitDiscardRows(func(number int, dead, _ int64) error {
		if number == log.Number {
			log.DeadBytes = dead
		}
		return nil
	})
	return log, err
}

// addGarbage adds the dead bytes of some logs to the table, or with sign -1 takes them off.
// Badger has the file mapped. The counts only guide collection, so a race with it harms no data.
func (d *Directory) addGarbage(logs []ValueLogStats, sign int64) error {
	if len(logs) == 0 {
		return nil
	}
	file, err := os.OpenFile(d.Join(discardFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	change := map[int]int64{}
	for _, stats := range logs {
		change[stats.Number] = sign * stats.DeadBytes
	}
	err = d.visitDiscardRows(func(number int, dead, offset int64) (err error) {
		if by := change[number]; by != 0 {
			_, err = file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(max(dead+by, 0))), offset)
		}
		return err
	})
	return errors.Join(err, file.Close())
}

// syncDiscardFile syncs the DISCARD file, which Badger never does. Counts that are lost in a power failure are
// never recomputed.
func (d *Directory) syncDiscardFile() error { return datadir.Sync(d.Join(discardFile)) }

// SyncGarbageStats makes the counts of dead bytes in the value logs durable.
func (db *DB) SyncGarbageStats() error { return db.dir.syncDiscardFile() }

// NewestLogStats describes the value log that Badger is writing.
func (db *DB) NewestLogStats() (ValueLogStats, error) { return db.dir.readNewestLogStats() }

// IsNewestLog reports whether Badger is still writing the value log with that number. It requires WriteMu.
func (db *DB) IsNewestLog(number int) bool {
	return db.dir.nextValueLog == db.dir.valueLogPath(number+1)
}
