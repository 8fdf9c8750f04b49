package messages

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// pipePollTimeout bounds each poll(2) call, so that callers notice a canceled context.
const pipePollTimeout = 100 * time.Millisecond

// shrinkPipe sets the pipe's capacity to one page. POLLOUT then fires only when the pipe is empty, which is the
// event that waitUntilPipeEmpty needs.
func shrinkPipe(pipe *os.File) {
	_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize()) // fails with EBUSY while more than a page is buffered
}

// waitUntilPipeEmpty returns once the reader has read all buffered data, or EPIPE if the reader closes the pipe
// first.
func waitUntilPipeEmpty(ctx context.Context, pipe *os.File) error {
	for {
		events, err := pollPipe(pipe, unix.POLLOUT)
		if err != nil {
			return err
		}
		switch unread, err := unix.IoctlGetInt(int(pipe.Fd()), unix.TIOCINQ); {
		case err != nil || unread == 0:
			return err
		case events&unix.POLLERR != 0:
			return syscall.EPIPE
		case ctx.Err() != nil:
			return ctx.Err()
		case events&unix.POLLOUT != 0: // writable but not empty, so shrinkPipe has not succeeded yet
			time.Sleep(time.Millisecond)
			shrinkPipe(pipe)
		}
	}
}

// waitForReaderClose returns when the read end of pipe is closed or ctx is done.
func waitForReaderClose(ctx context.Context, pipe *os.File) {
	for ctx.Err() == nil {
		if events, _ := pollPipe(pipe, 0); events&unix.POLLERR != 0 { // the next write reports a poll error
			return
		}
	}
}

func pollPipe(pipe *os.File, eventMask int16) (events int16, err error) {
	fds := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: eventMask}}
	if _, err = unix.Poll(fds, int(pipePollTimeout.Milliseconds())); errors.Is(err, unix.EINTR) {
		err = nil
	}
	return fds[0].Revents, err
}
