package sysfault

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/corrupt"
)

// A Call is a system call on one kind of file, as corrupt.ClassifyFile names it.
type Call struct{ Name, FileKind string }

func (c Call) String() string { return c.Name + " " + c.FileKind }

// An Injector makes exactly one system call on a directory's files fail with EIO. It uses a seccomp listener,
// because strace counts calls for each thread, and cannot select files by a pattern.
type Injector struct {
	// Wrapper is the prefix of a command line whose process is subject to the injector.
	Wrapper []string

	directory string

	mu         sync.Mutex
	callCounts map[Call]int // nil unless armed
	target     Call
	ordinal    int
	fired      bool
}

// NewInjector returns a disarmed injector for the files under directory, or skips the test if seccomp is unavailable.
func NewInjector(t *testing.T, directory string) *Injector {
	t.Helper()
	executable, err := os.Executable()
	require.NoError(t, err)
	address := "@sysfault-" + rand.Text()
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: address})
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })

	injector := &Injector{Wrapper: []string{executable, wrapperArgument, address}, directory: directory}
	go injector.acceptListeners(socket)
	if output, err := exec.Command(executable, wrapperArgument, address, "/bin/true").CombinedOutput(); err != nil {
		t.Skipf("needs seccomp user notifications, from Linux 5.5: %v: %s", err, output)
	}
	return injector
}

// Arm starts counting calls, and fails the call of target with the given ordinal, counted from 1. Ordinal 0 fails none.
func (i *Injector) Arm(target Call, ordinal int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.callCounts, i.target, i.ordinal, i.fired = map[Call]int{}, target, ordinal, false
}

// Disarm returns the calls since Arm, and whether the process received the EIO.
func (i *Injector) Disarm() (callCounts map[Call]int, fired bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	callCounts, i.callCounts = i.callCounts, nil
	return callCounts, i.fired
}

// acceptListeners receives one seccomp listener from each wrapper, until socket is closed.
func (i *Injector) acceptListeners(socket *net.UnixConn) {
	for {
		control := make([]byte, unix.CmsgSpace(4))
		if _, _, _, _, err := socket.ReadMsgUnix(make([]byte, 1), control); err != nil {
			return
		}
		messages, _ := unix.ParseSocketControlMessage(control) // empty on error
		for _, message := range messages {
			listeners, _ := unix.ParseUnixRights(&message)
			for _, listener := range listeners {
				go i.serveListener(listener)
			}
		}
	}
}

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	threadID  uint32
	_         uint32
	number    uint32
	_         uint32
	_         uint64
	arguments [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// serveListener answers the calls of one process until it has exited.
func (i *Injector) serveListener(listener int) {
	defer unix.Close(listener)
	// This only makes the switch between the two processes faster, from Linux 6.6.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, err := unix.Poll(events, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || events[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notification
		if callIoctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
			i.answerCall(listener, &n)
		}
	}
}

func (i *Injector) answerCall(listener int, n *notification) {
	i.mu.Lock()
	defer i.mu.Unlock()
	call, counted := i.identifyCallLocked(n)
	fail := counted && call == i.target && i.callCounts[call]+1 == i.ordinal
	answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if fail {
		answer = response{id: n.id, errno: -int32(unix.EIO)}
	}
	// A signal cancels the notification, and the restarted call is reported again.
	delivered := callIoctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	if delivered && counted {
		i.callCounts[call]++
		i.fired = i.fired || fail
	}
}

func (i *Injector) identifyCallLocked(n *notification) (_ Call, counted bool) {
	if i.callCounts == nil {
		return Call{}, false
	}
	call := fileCalls[n.number]
	path := strings.TrimSuffix(call.resolvePath(n), " (deleted)")
	kind, inside := corrupt.ClassifyFile(i.directory, path)
	return Call{call.name, kind}, inside
}

func callIoctl(descriptor int, request uintptr, argument unsafe.Pointer) (succeeded bool) {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(descriptor), request, uintptr(argument))
	return errno == 0
}
