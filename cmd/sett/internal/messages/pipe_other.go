//go:build !linux

package messages

import (
	"context"
	"io"
	"os"
)

// Only Linux reports a pipe's unread byte count to the writer. Elsewhere, data counts as read once it is
// written.

func shrinkPipe(*os.File) {}

func waitUntilPipeEmpty(context.Context, *os.File) error { return nil }

func waitForReaderClose(ctx context.Context, _ *os.File) { <-ctx.Done() }

func newPeekingReader(input io.Reader, _ func()) (io.Reader, error) { return input, nil }
