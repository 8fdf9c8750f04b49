package messages

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/settmq/sett/cmd/sett/internal/terminal"
	"github.com/settmq/sett/core"
)

const (
	maxBatchBytes = 1 << 20
	maxLineLength = 2 * core.MaxMessageSizeLimit // an object's body may be base64
)

// A batch is the body of one publish request, or the error that ended the input.
type batch struct {
	request     []byte
	lineNumbers []int // the input line number of each message
	err         error

	// If barrier is set, the batch has no messages. The receiver closes barrier once all earlier batches are
	// published.
	barrier chan struct{}
}

// A batcher accumulates lines until the next read could block, so that a file is published in full batches and
// slow input without delay.
type batcher struct {
	input   io.Reader
	pending batch
	batches chan batch

	afterCR       bool // the previous line ended with CR, so a leading LF belongs to that terminator
	scannedLength int  // length of the next line's prefix that is known to have no terminator
}

// readBatches reads input in a goroutine that runs until EOF or process exit, because a read of standard input
// cannot be canceled.
func readBatches(input io.Reader, appendMessage func(dst, line []byte, lineNumber int) ([]byte, error)) <-chan batch {
	b := &batcher{batches: make(chan batch, 1)}
	go func() {
		defer close(b.batches)
		var err error
		b.input, err = newPeekingReader(input, b.waitUntilPublished)
		if err == nil {
			err = b.scanLines(appendMessage)
		}
		b.flush()
		if err != nil {
			b.batches <- batch{err: err}
		}
	}()
	return b.batches
}

func (b *batcher) scanLines(appendMessage func(dst, line []byte, lineNumber int) ([]byte, error)) error {
	scanner := bufio.NewScanner(terminal.NewUTF8Reader(bufio.NewReaderSize(b, maxBatchBytes)))
	scanner.Buffer(nil, maxLineLength)
	scanner.Split(b.splitLine)
	lineNumber := 1
	for ; scanner.Scan() && scanner.Err() == nil; lineNumber++ { // after an error the token may be a truncated line
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		if b.pending.lineNumbers == nil {
			b.pending.request = []byte(`{"messages":[`)
		}
		request, err := appendMessage(b.pending.request, scanner.Bytes(), lineNumber)
		if err != nil {
			return fmt.Errorf("line %d: %w", lineNumber, err)
		}
		request = append(request, ',')
		b.pending.request = request
		b.pending.lineNumbers = append(b.pending.lineNumbers, lineNumber)
		if len(b.pending.lineNumbers) == maxBatchSize || len(request) >= maxBatchBytes {
			b.flush()
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than any message can be", lineNumber)
	}
	return scanner.Err()
}

// Read flushes the pending batch first, because reading b.input may block.
func (b *batcher) Read(p []byte) (int, error) {
	b.flush()
	return b.input.Read(p)
}

// waitUntilPublished never returns if a batch fails, which ends the program.
func (b *batcher) waitUntilPublished() {
	barrier := make(chan struct{})
	b.batches <- batch{barrier: barrier}
	<-barrier
}

func (b *batcher) flush() {
	if p := b.pending; p.lineNumbers != nil {
		b.batches <- batch{request: append(p.request[:len(p.request)-1], "]}"...), lineNumbers: p.lineNumbers}
		b.pending = batch{}
	}
}

// splitLine is a bufio.SplitFunc for lines that end with LF, CRLF or CR. It scans each byte once, regardless of
// the line's length.
func (b *batcher) splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if b.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from := max(start, b.scannedLength)
	if i := bytes.IndexAny(data[from:], "\r\n"); i >= 0 {
		b.scannedLength = 0
		b.afterCR = data[from+i] == '\r'
		return from + i + 1, data[start : from+i], nil
	}
	b.scannedLength = len(data)
	if atEOF && len(data) > 0 {
		b.scannedLength = 0
		return len(data), data[start:], nil
	}
	return 0, nil, nil
}
