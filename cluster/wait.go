package cluster

import (
	"context"
	"time"
)

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// runCancelable runs wait in a goroutine, and returns early if ctx is done. Raft's futures may never complete
// after a shutdown.
func runCancelable(ctx context.Context, wait func() error) error {
	done := make(chan error, 1)
	go func() { done <- wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
