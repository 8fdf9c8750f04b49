package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/settmq/sett/internal/datadir"
)

// StdioPath is the file argument that means standard input or standard output.
const StdioPath = "-"

// OpenInput opens the file at path, or returns standard input for StdioPath.
func OpenInput(path string) (*os.File, error) {
	if path == StdioPath {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// NewCancelableReader returns a reader of r that fails when ctx is done. A blocked read of a terminal or a pipe
// cannot be canceled directly.
func NewCancelableReader(ctx context.Context, r io.Reader) io.Reader {
	pipeReader, pipeWriter := io.Pipe()
	context.AfterFunc(ctx, func() { pipeWriter.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(pipeWriter, r)
		pipeWriter.CloseWithError(err)
	}()
	return pipeReader
}

// CheckOwner returns an error if the process runs as root and dir belongs to another user, whose broker could
// not open files that root creates.
func CheckOwner(dir string) error {
	if info, err := os.Stat(dir); err == nil { // otherwise dir does not exist yet, or opening it reports the error
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 && os.Geteuid() == 0 {
			return fmt.Errorf("%s belongs to user %d; run this as that user, with sudo -u '#%d'", dir, owner, owner)
		}
	}
	return nil
}

// WriteFile calls write with standard output, or with a temporary file of mode 0600 that is synced and then
// renamed to path. A failure leaves an existing file unchanged.
func WriteFile(path string, write func(io.Writer) error) error {
	return WriteFileAs(path, func(w io.Writer) (string, error) { return path, write(w) })
}

// WriteFileAs is WriteFile with a callback that returns the final path, which must be in the directory of path.
func WriteFileAs(path string, write func(io.Writer) (finalPath string, _ error)) error {
	if path == StdioPath {
		_, err := write(os.Stdout)
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; use - for standard output", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer func() { _ = file.Cleanup() }() // a cleanup error must not hide the write error
	finalPath, err := write(file)
	if err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), finalPath); err != nil {
		return err
	}
	_ = datadir.Sync(filepath.Dir(path)) // some directories cannot be opened or synced
	return nil
}
