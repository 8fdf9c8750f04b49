package sysfault

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// wrapperArgument makes the test binary act as the wrapper. The injector's socket and the command line follow it.
const wrapperArgument = "-sysfault-wrapper"

// The wrapper takes over before the testing package parses its flags.
func init() {
	if len(os.Args) > 3 && os.Args[1] == wrapperArgument {
		fmt.Fprintln(os.Stderr, executeFiltered(os.Args[2], os.Args[3:]))
		os.Exit(1)
	}
}

// executeFiltered installs the seccomp filter, sends its listener to socketAddress and executes commandLine.
// It returns only on failure.
func executeFiltered(socketAddress string, commandLine []string) error {
	runtime.LockOSThread() // the filter applies to this thread, which is the one that survives exec
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("socket: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("prctl: %w", err)
	}
	filter := buildFilter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	err = unix.Sendmsg(socket, []byte{0}, unix.UnixRights(int(listener)), &unix.SockaddrUnix{Name: socketAddress}, 0)
	_ = unix.Close(int(listener)) // without a listener, filtered calls fail rather than block
	if err != nil {
		return fmt.Errorf("sendmsg: %w", err)
	}
	return unix.Exec(commandLine[0], commandLine, os.Environ())
}

// buildFilter returns a BPF program that reports each of fileCalls to the listener. It exempts anonymous
// mappings, which the Go runtime may need before the listener has been sent.
func buildFilter() []unix.SockFilter {
	const (
		numberOffset    = 0 // in struct seccomp_data
		mmapFlagsOffset = 40
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, operand uint32, ifTrue, ifFalse int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: operand, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	notify := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}

	filter := []unix.SockFilter{
		load(numberOffset),
		jump(unix.BPF_JEQ, unix.SYS_MMAP, 0, 4),
		load(mmapFlagsOffset),
		jump(unix.BPF_JSET, unix.MAP_ANONYMOUS, 0, 1),
		allow,
		notify,
	}
	for _, number := range slices.Sorted(maps.Keys(fileCalls)) {
		filter = append(filter, jump(unix.BPF_JEQ, number, 0, 1), notify)
	}
	return append(filter, allow)
}
