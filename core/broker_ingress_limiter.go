package core

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// Large bodies that are being received may use 1/ingressMemoryDivisor of the memory limit, or more if
	// that is too little for minConcurrentBodies of them.
	ingressMemoryDivisor = 16
	minConcurrentBodies  = 2

	// reservationTimeout is how long a slow sender may block others. It is renewed while half of
	// the memory limit is in use.
	reservationTimeout = 250 * time.Millisecond
)

// The ingressLimiter bounds the total size of the large bodies that are being received. flowControl counts
// only complete messages, so without it a thousand publishers could each start a body of the maximum size.
type ingressLimiter struct {
	semaphore *semaphore.Weighted
	capacity  int64
}

func newIngressLimiter(memoryLimit int64) ingressLimiter {
	size := cmp.Or(memoryLimit/ingressMemoryDivisor, math.MaxInt64)
	return ingressLimiter{semaphore.NewWeighted(size), size}
}

// A Reservation is a publisher's share of the memory for receiving large bodies.
type Reservation struct {
	broker *Broker
	size   int64

	mu    sync.Mutex
	timer *time.Timer // nil once released
}

// ReserveBodyBytes waits until a body of size bytes, above message.LargeSize, may be read. It
// calls waitUntilCanPublish while publishers are blocked. The caller releases the reservation
// once the message is published or dropped.
func (b *Broker) ReserveBodyBytes(ctx context.Context, size int64, waitUntilCanPublish func() error) (*Reservation, error) {
	r := &Reservation{broker: b, size: min(size, b.ingress.capacity/minConcurrentBodies)}
	for {
		if err := b.ingress.semaphore.Acquire(ctx, r.size); err != nil {
			return nil, context.Cause(ctx)
		}
		if b.CanPublish() {
			break
		}
		b.ingress.semaphore.Release(r.size)
		if err := waitUntilCanPublish(); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(reservationTimeout, r.handleTimeout)
	return r, nil
}

func (r *Reservation) handleTimeout() {
	if used, limit := r.broker.Memory(); used < limit/2 || limit == 0 {
		r.Release()
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Reset(reservationTimeout)
	}
}

// Release returns the reserved bytes. It does nothing if r is nil or already released.
func (r *Reservation) Release() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
		r.broker.ingress.semaphore.Release(r.size)
	}
}
