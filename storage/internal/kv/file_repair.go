package kv

import (
	"bytes"
	"cmp"
	"io"
	"log/slog"
	"os"
)

// A fileRepairer repairs one kind of file in place. Badger maps its files shared, so it sees the
// repair at once.
type fileRepairer struct {
	verify      func(data []byte) error
	correctBits func(data []byte) // for what has no parity yet
}

func tableRepairer() fileRepairer { return fileRepairer{verifyTable, correctTableBits} }

// repair returns nil if the file at path is intact afterwards, and ErrCorrupt if it cannot be made so.
func (r fileRepairer) repair(path string, log *slog.Logger) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	original := make([]byte, info.Size())
	readErr := readPages(file, original)
	cause := r.verify(original)
	if cause == nil {
		return nil
	}

	repaired := bytes.Clone(original)
	parity, parityErr := os.ReadFile(parityPath(path))
	if os.IsNotExist(parityErr) {
		parityErr = nil
	}
	applyParity(repaired, parity)
	if r.verify(repaired) != nil {
		r.correctBits(repaired)
	}
	if r.verify(repaired) != nil {
		return cmp.Or(readErr, parityErr, cause) // an I/O error may pass, and is no proof of corruption
	}
	if err := writeChangedPages(file, original, repaired); err != nil {
		return err
	}
	logRepair(log, path, cause)
	return nil
}

// readPages fills data from a file, and leaves zeros for the pages that cannot be read.
func readPages(file io.ReaderAt, data []byte) (firstErr error) {
	for i := range countParityPages(len(data)) {
		_, err := file.ReadAt(getParityPage(data, i), int64(i)*parityPageSize)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

func writeChangedPages(file *os.File, original, repaired []byte) error {
	for i := range countParityPages(len(repaired)) {
		page := getParityPage(repaired, i)
		if bytes.Equal(page, getParityPage(original, i)) {
			continue
		}
		if _, err := file.WriteAt(page, int64(i)*parityPageSize); err != nil {
			return err
		}
	}
	return file.Sync()
}

// logRepair reports corruption that has cost nothing.
func logRepair(log *slog.Logger, path string, cause error) {
	log.Warn("repaired a corrupt file", "file", path, "error", cause)
}
