package kv

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
)

func (c *FileCheck) checkValueLogs(ctx context.Context) error {
	numbers, err := c.listNumbered(".vlog")
	if err != nil {
		return err
	}
	for _, number := range numbers {
		path := c.Dir.valueLogPath(number)
		file, data, err := c.readFile(ctx, path, logLevel)
		if err != nil {
			return err
		}
		c.checkLogHeader(path, data)
		gaps, tail := salvageLog(data, func(entry salvagedEntry) {
			c.Keys.logged[string(entry.key)] = newOfflineEntry(file, data, entry)
		})
		// Only a log that has kept its preallocated size may end in an unfinished write.
		if tail.from < len(data) && len(data) != 2*ValueLogSize {
			gaps = append(gaps, byteRange{tail.from, len(data)})
		}
		for _, gap := range gaps {
			c.addProblem("%s: %s; this costs only the messages that are named below, if any", filepath.Base(path), gap.describeCorruption())
		}
		c.reportedValueLogs[number] = len(gaps) > 0
	}
	return nil
}

func (c *FileCheck) checkLogHeader(path string, data []byte) {
	keyID := data[:min(len(data), logKeyIDLength)]
	if bytes.Count(keyID, []byte{0}) != len(keyID) {
		c.AddCorrectable(path, "its header is corrupt")
	}
}

// ReportMissingValueLogs names the logs that lack a referenced value, unless they have been named.
func (c *FileCheck) ReportMissingValueLogs(referenced map[string]struct{}) {
	findings := map[int]string{}
	for key := range referenced {
		entry := c.Keys.entries[key]
		if _, found := c.Keys.locate([]byte(key)); found || entry.flags&flagValuePointer == 0 {
			continue
		}
		pointer, err := entry.read()
		if err != nil || len(pointer) < 4 {
			continue
		}
		number := int(binary.NativeEndian.Uint32(pointer))
		if isReported, exists := c.reportedValueLogs[number]; !exists {
			findings[number] = "it is missing"
		} else if !isReported {
			findings[number] = "its end is corrupt or truncated"
		}
	}
	for _, number := range slices.Sorted(maps.Keys(findings)) {
		c.addProblem("%s: %s; this costs the messages that are named below", filepath.Base(c.Dir.valueLogPath(number)), findings[number])
	}
}
