package messages

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

// slowBatchThreshold is the write duration above which the batch size is halved, so that a slow reader does not
// lease messages that other consumers could process.
const slowBatchThreshold = 250 * time.Millisecond

// A batchWriter writes deliveries to standard output, and returns how many of them may be acked.
type batchWriter func(ctx context.Context, deliveries []delivery, bodyOnly bool) (writtenCount int, err error)

// drainQueue prints up to limit messages and acks those that were written. The others are requeued without
// counting a delivery attempt.
func drainQueue(ctx context.Context, source *consumer, limit int64) error {
	signal.Ignore(syscall.SIGPIPE) // a write to a closed pipe must return EPIPE, so that the batch is requeued
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	info, err := os.Stdout.Stat()
	if err != nil {
		return err
	}
	write, batchSize, progress := batchWriter(writeToTerminal), int64(maxBatchSize), new(terminal.Progress)
	switch {
	case info.Mode().IsRegular():
		write = writeToFile
		progress = terminal.StartProgress(func(n int64) string { return "consumed " + cli.FormatCount(n, "message") })
		defer progress.Stop()
	case info.Mode()&fs.ModeNamedPipe != 0:
		write = writeToPipe
		batchSize = 1
		shrinkPipe(os.Stdout)
		go func() {
			defer stop()
			waitForReaderClose(ctx, os.Stdout)
		}()
	}

	for progress.Count() < limit {
		deliveries, err := source.receive(ctx, min(batchSize, limit-progress.Count()))
		if len(deliveries) == 0 {
			return err
		}
		start := time.Now()
		if shouldContinue, err := writeAndSettle(ctx, source, deliveries, write); !shouldContinue {
			return err
		}
		progress.Add(len(deliveries))
		batchSize = min(2*batchSize, maxBatchSize)
		if time.Since(start) > slowBatchThreshold {
			batchSize = max(int64(len(deliveries))/2, 1)
		}
	}
	return nil
}

// writeAndSettle calls write, acks the deliveries that it wrote and requeues the rest. It reports whether the
// caller should continue.
func writeAndSettle(ctx context.Context, source *consumer, deliveries []delivery, write batchWriter) (shouldContinue bool, err error) {
	var writtenCount int
	err = source.extendLeasesDuring(deliveries, func() (err error) {
		writtenCount, err = write(ctx, deliveries, source.bodyOnly)
		return err
	})
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, context.Canceled) {
		err = nil // a closed pipe or an interrupt is a normal exit
	}
	if ackErr := source.settle("ack", deliveries[:writtenCount], cli.Object{}); ackErr != nil {
		err = fmt.Errorf("the last %s may be delivered again: %w", cli.FormatCount(int64(writtenCount), "message"), ackErr)
	}
	err = errors.Join(err, source.settle("nack", deliveries[writtenCount:], cli.Object{"unseen": true}))
	return err == nil && writtenCount == len(deliveries), err
}

func writeToTerminal(_ context.Context, deliveries []delivery, bodyOnly bool) (int, error) {
	if err := printDeliveries(deliveries, bodyOnly); err != nil {
		return 0, err
	}
	return len(deliveries), nil
}

func writeToFile(_ context.Context, deliveries []delivery, bodyOnly bool) (int, error) {
	if err := errors.Join(printDeliveries(deliveries, bodyOnly), os.Stdout.Sync()); err != nil {
		return 0, err
	}
	return len(deliveries), nil
}

// writeToPipe writes each message only after the previous one has been read, because a reader such as head reads
// all buffered data and discards the excess.
func writeToPipe(ctx context.Context, deliveries []delivery, bodyOnly bool) (int, error) {
	var line []byte
	for i, d := range deliveries {
		if ctx.Err() != nil {
			return i, ctx.Err()
		}
		line = appendLine(line[:0], d, bodyOnly, false)
		_, err := os.Stdout.Write(line)
		if err == nil {
			err = waitUntilPipeEmpty(ctx, os.Stdout)
		}
		if err != nil {
			return i, err
		}
	}
	return len(deliveries), nil
}
