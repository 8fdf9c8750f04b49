package messages

import (
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A peekingReader reads from a pipe whose writer may be `sett consume`, which acks a message as soon
// as it has left the pipe. It leaves what it returns in the pipe until that has been published, so a
// failure of either command loses no message.
type peekingReader struct {
	pipe                   *os.File
	copyReader, copyWriter *os.File // tee(2) copies only into another pipe
	waitUntilPublished     func()
	peekedBytes            int64
}

// newPeekingReader returns input itself unless that is a pipe. The reader's own pipe stays open
// until the program ends.
func newPeekingReader(input io.Reader, waitUntilPublished func()) (io.Reader, error) {
	pipe, isFile := input.(*os.File)
	if !isFile {
		return input, nil
	}
	info, err := pipe.Stat()
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return input, err
	}
	r := &peekingReader{pipe: pipe, waitUntilPublished: waitUntilPublished}
	r.copyReader, r.copyWriter, err = os.Pipe()
	return r, err
}

func (r *peekingReader) Read(p []byte) (int, error) {
	if r.peekedBytes > 0 {
		r.waitUntilPublished()
		if _, err := io.CopyN(io.Discard, r.pipe, r.peekedBytes); err != nil {
			return 0, err
		}
		r.peekedBytes = 0
	}
	if err := r.waitUntilReadable(); err != nil {
		return 0, err
	}
	// `sett consume` calls shrinkPipe before it writes. Other writers need no wait for each batch.
	capacity, err := unix.FcntlInt(r.pipe.Fd(), unix.F_GETPIPE_SZ, 0)
	if err != nil || capacity > os.Getpagesize() {
		return r.pipe.Read(p)
	}
	copiedBytes, err := unix.Tee(int(r.pipe.Fd()), int(r.copyWriter.Fd()), len(p), unix.SPLICE_F_NONBLOCK)
	if err != nil || copiedBytes == 0 { // a sandbox without tee(2), or the end of the input
		return r.pipe.Read(p)
	}
	r.peekedBytes = copiedBytes
	return io.ReadFull(r.copyReader, p[:copiedBytes])
}

// waitUntilReadable also returns when the writer has closed the pipe.
func (r *peekingReader) waitUntilReadable() error {
	for {
		events, err := pollPipe(r.pipe, unix.POLLIN)
		if events != 0 || err != nil {
			return err
		}
	}
}
