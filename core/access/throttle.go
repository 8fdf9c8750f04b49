package access

import (
	"context"
	"time"
)

const (
	// maxLoginWait is how long a login may wait for its slow hash to start.
	maxLoginWait = 5 * time.Second
	// backoffFactor times the length of a failed hash passes before the next one starts, which holds
	// failures to a third of one core. Success needs no rest: it happens once per password.
	backoffFactor = 2
)

// A loginQueue lets its logins reach the throttle one by one, so that a flood in it takes only one place
// in the throttle's queue. Each password that is not yet verified has its own.
type loginQueue chan struct{}

func newLoginQueue() loginQueue { return make(loginQueue, 1) }

// run calls f when the logins ahead are done, with a context that ends when the wait is used up.
func (l loginQueue) run(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, maxLoginWait)
	defer cancel()
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		return f(ctx)
	case <-ctx.Done():
		return ErrBusy
	}
}

// A throttle runs the slow hashes of logins one at a time, in order of arrival.
type throttle struct {
	permit  chan time.Time // whoever takes the value may hash, from that time on
	failing loginQueue     // shared by all logins that are already known to fail
}

func newThrottle() *throttle {
	t := &throttle{permit: make(chan time.Time, 1), failing: newLoginQueue()}
	t.permit <- time.Time{}
	return t
}

// run returns ErrRefused if check fails, and ErrBusy if ctx ends before it gets the permit.
func (t *throttle) run(ctx context.Context, check func() bool) error {
	var restUntil time.Time
	select {
	case restUntil = <-t.permit:
		defer func() { t.permit <- restUntil }()
	case <-ctx.Done():
		return ErrBusy
	}
	select {
	case <-time.After(time.Until(restUntil)):
	case <-ctx.Done():
		return ErrBusy
	}
	start := time.Now()
	if !check() {
		restUntil = time.Now().Add(backoffFactor * time.Since(start))
		return ErrRefused
	}
	return nil
}
