// Package datadir has what a single node's data directory and a cluster's have in common: the lock,
// and the file that names the format.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// FormatFile holds one line, which says what the other files are.
const FormatFile = "FORMAT"

const temporaryFormatFile = FormatFile + ".new"

// Lock creates the directory at path if necessary, and holds an exclusive lock on it until the returned file is
// closed.
func Lock(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	file, err := LockExisting(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return nil, errors.Join(fmt.Errorf("it is not writable: %w", err), file.Close())
	}
	return file, nil
}

// LockExisting is Lock for a directory that must exist, and may be read-only.
func LockExisting(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = errors.New("another process is using it")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Contents lists a directory, except for lost+found and the temporary file of an interrupted WriteFormat.
func Contents(path string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(path)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() == "lost+found" || e.Name() == temporaryFormatFile
	}), err
}

// ReadFormat returns the line in a directory's FormatFile. Without one, the directory must be empty.
func ReadFormat(path string) (line string, empty bool, err error) {
	format, err := os.ReadFile(filepath.Join(path, FormatFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return string(format), false, err
	}
	entries, err := Contents(path)
	if len(entries) > 0 {
		return "", false, fmt.Errorf("it is not Sett's, and not empty: it holds %q", entries[0].Name())
	}
	return "", true, err
}

// WriteFormat replaces a directory's FormatFile, durably and atomically.
func WriteFormat(path, line string) error {
	temporary := filepath.Join(path, temporaryFormatFile)
	if err := WriteSynced(temporary, []byte(line)); err != nil {
		return err
	}
	if err := os.Rename(temporary, filepath.Join(path, FormatFile)); err != nil {
		return err
	}
	// The directory itself may be new. A parent that cannot be synced is not one we wrote to.
	_ = Sync(filepath.Join(path, ".."))
	return Sync(path)
}

// WriteSynced is os.WriteFile, with the contents made durable.
func WriteSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// Sync makes a file's contents durable, or the names in a directory.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// WrapError makes an error one line that names the directory. Badger's can hold stack traces.
func WrapError(path string, err error) error {
	if err == nil {
		return nil
	}
	if line, _, more := strings.Cut(err.Error(), "\n"); more {
		err = errors.New(line)
	}
	return fmt.Errorf("data directory %q: %w", path, err)
}
