package amqpd

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// With one message in flight these two calls dominate a connection's CPU time. They never block, so
// they bypass the Go scheduler, and as socket calls they skip the kernel's file layer.

func receiveNonblocking(fd uintptr, free []byte) (int, unix.Errno) {
	return rawSocketCall(unix.SYS_RECVFROM, fd, free, 0)
}

func sendNonblocking(fd uintptr, data []byte) (int, unix.Errno) {
	return rawSocketCall(unix.SYS_SENDTO, fd, data, unix.MSG_NOSIGNAL)
}

func rawSocketCall(call, fd uintptr, data []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags, 0, 0)
	return int(n), errno
}
