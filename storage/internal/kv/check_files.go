package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/storage/internal/keyspace"
)

// A FileCheck reads every file of a stopped store into an OfflineKeys, and changes none. What parity
// or a checksum can correct, it corrects in memory.
type FileCheck struct {
	Dir      *Directory
	Keys     *OfflineKeys
	Problems []string // one line for each
	open     []*os.File

	reportedValueLogs map[int]bool // for each log by its number, whether it has a problem

	CorrectableCount int // the problems that cost nothing
}

// NewFileCheck returns a check of dir, which the caller has locked.
func NewFileCheck(dir *Directory) *FileCheck {
	return &FileCheck{Dir: dir, reportedValueLogs: map[int]bool{}, Keys: &OfflineKeys{entries: map[string]offlineEntry{}, logged: map[string]offlineEntry{}}}
}

// Run reads the files from the oldest data to the newest.
func (c *FileCheck) Run(ctx context.Context) error {
	steps := []func(context.Context) error{
		c.checkKeyRegistry, c.checkValueLogs, c.checkTables, c.checkCommitLogs,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the files, after which Keys cannot be read.
func (c *FileCheck) Close() {
	for _, file := range c.open {
		_ = file.Close() // it was only read
	}
}

// readFile keeps the file open, for reading values from it again.
func (c *FileCheck) readFile(ctx context.Context, path string, level int) (*offlineFile, []byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	c.open = append(c.open, file)
	data, err := readSectors(file)
	return &offlineFile{contents: file, level: level}, data, err
}

// listNumbered returns the numbers of the files with an extension, ascending.
func (c *FileCheck) listNumbered(extension string) (numbers []int, _ error) {
	entries, err := c.Dir.ListEntries()
	for _, entry := range entries {
		digits, matches := strings.CutSuffix(entry.Name(), extension)
		if number, err := strconv.Atoi(digits); matches && err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// correct applies parity and single-bit correction to data, and reports whether it is then intact.
func (c *FileCheck) correct(path string, data []byte, repairer fileRepairer) (isIntact bool) {
	if repairer.verify(data) == nil {
		return true
	}
	parity, _ := os.ReadFile(parityPath(path)) // it is optional
	applyParity(data, parity)
	if repairer.verify(data) != nil {
		repairer.correctBits(data)
	}
	if repairer.verify(data) != nil {
		return false
	}
	c.AddCorrectable(path, "it is corrupt")
	return true
}

// AddCorrectable records a problem that can be repaired without loss.
func (c *FileCheck) AddCorrectable(path, finding string) {
	c.CorrectableCount++
	c.addProblem("%s: %s, and can be repaired without loss", filepath.Base(path), finding)
}

// addLoss records a part of a file that cannot be read.
func (c *FileCheck) addLoss(path, finding string, lost lostRange) {
	c.Keys.lost = append(c.Keys.lost, lost)
	cost := "it may have held " + keyspace.DescribeRange(lost.From, lost.To)
	if lost.isUnbounded() {
		cost = "the changes in it are lost, so messages and definitions may be missing, and deleted ones may be back"
	}
	c.addProblem("%s: %s; %s", filepath.Base(path), finding, cost)
}

// checkKeyRegistry checks the text that follows a random IV. The store uses no encryption keys.
func (c *FileCheck) checkKeyRegistry(ctx context.Context) error {
	const ivLength, text = 16, "Hello Badger"
	path := c.Dir.Join(badger.KeyRegistryFileName)
	_, data, err := c.readFile(ctx, path, logLevel)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Badger creates it again
	}
	if err == nil && !bytes.Equal(data[min(ivLength, len(data)):], []byte(text)) {
		c.AddCorrectable(path, "it is corrupt")
	}
	return err
}

func (c *FileCheck) addProblem(format string, args ...any) {
	c.Problems = append(c.Problems, fmt.Sprintf(format, args...))
}

// AddUnboundedLoss records that the recent changes described by name are lost, and may have affected any key.
func (c *FileCheck) AddUnboundedLoss(name, finding string) {
	c.addLoss(name, finding, lostRange{file: &offlineFile{level: logLevel}})
}
