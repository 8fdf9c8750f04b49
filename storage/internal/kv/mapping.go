package kv

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/settmq/sett/storage/codec"
)

// mapFile maps a whole file for reading, and keeps no descriptor. An empty file gives nil.
func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, &os.PathError{Op: "mmap", Path: path, Err: err}
	}
	return data, nil
}

// withMapping calls read, under catchFault, with a temporary mapping of the file at path.
func withMapping(path string, read func(data []byte) error) error {
	data, err := mapFile(path)
	if err != nil {
		return err
	}
	err = catchFault(func() error { return read(data) })
	if data != nil {
		err = errors.Join(err, unix.Munmap(data))
	}
	return err
}

// catchFault returns ErrCorrupt if read hits an unreadable page of a mapping, or an offset that
// points outside its data.
func catchFault(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("%w: %w", codec.ErrCorrupt, cause)
		default:
			panic(cause)
		}
	}()
	return read()
}
