//go:build !linux

package amqpd

import (
	"errors"

	"golang.org/x/sys/unix"
)

func receiveNonblocking(fd uintptr, free []byte) (int, unix.Errno) {
	return withErrno(unix.Read(int(fd), free))
}

func sendNonblocking(fd uintptr, data []byte) (int, unix.Errno) {
	return withErrno(unix.Write(int(fd), data))
}

func withErrno(n int, err error) (int, unix.Errno) {
	errno, _ := errors.AsType[unix.Errno](err)
	return n, errno
}
