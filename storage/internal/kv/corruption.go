package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/settmq/sett/storage/codec"
)

// A corruptionLog records the corruption that the store has found and cannot repair.
type corruptionLog struct {
	log *slog.Logger

	mu     sync.Mutex
	byFile map[string]error
}

// unknownValueLog stands for the file of a value that a read found corrupt, which Badger does not name.
const unknownValueLog = "*.vlog"

// record logs the first corruption in each file.
func (c *corruptionLog) record(path string, cause error) {
	c.mu.Lock()
	_, known := c.byFile[path]
	if c.byFile == nil {
		c.byFile = map[string]error{}
	}
	c.byFile[path] = fmt.Errorf("%s: %w", filepath.Base(path), cause)
	c.mu.Unlock()
	if !known {
		c.log.Error("unrepairable corruption", "file", path, "error", cause)
	}
}

// remove forgets a file that is gone, or has been found intact.
func (c *corruptionLog) remove(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byFile, path)
}

func (c *corruptionLog) listFiles() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.byFile))
}

func (c *corruptionLog) err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.byFile) == 0 {
		return nil
	}
	return c.byFile[slices.Max(slices.Collect(maps.Keys(c.byFile)))]
}

// withRepairAdvice names the file that err is about and, if it is corrupt, the remedy.
func withRepairAdvice(path string, err error) error {
	if !errors.Is(err, codec.ErrCorrupt) {
		return err
	}
	return fmt.Errorf("%s: %w; restore a backup, or run 'sett check --data %s --repair' while the broker is stopped",
		filepath.Base(path), err, filepath.Dir(path))
}
