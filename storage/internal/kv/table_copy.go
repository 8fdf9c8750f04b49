package kv

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// A table copy stands in for a pin where Badger cannot open an iterator: while it closes, and after it
// has failed to create a memtable. A hard link would not do, since Badger truncates a table to delete it.
const tableCopyExtension = ".copy"

func (d *Directory) copyTable(id uint64) error {
	path := d.tablePath(id)
	if _, err := os.Stat(path + tableCopyExtension); err == nil {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return d.replaceFile(filepath.Base(path)+tableCopyExtension, data)
}

func (d *Directory) removeTableCopies() error {
	paths, err := d.listFiles(tableCopyExtension)
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// restoreTableCopies puts back the copied tables that Badger has deleted, for a rollback to use.
// Badger deletes those again that the MANIFEST does not list.
func (d *Directory) restoreTableCopies() error {
	paths, err := d.listFiles(tableCopyExtension)
	for _, path := range paths {
		table := strings.TrimSuffix(path, tableCopyExtension)
		if info, statErr := os.Stat(table); os.IsNotExist(statErr) || statErr == nil && info.Size() == 0 {
			err = errors.Join(err, os.Rename(path, table))
		} else if statErr != nil {
			err = errors.Join(err, statErr)
		}
	}
	if err != nil || len(paths) == 0 {
		return err
	}
	return errors.Join(d.removeTableCopies(), d.file.Sync())
}
