package spec

import (
	"math"
	"time"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
)

// A Backoff says how long a requeued message waits before its redelivery.
type Backoff struct {
	AfterNack, AfterFailure bool // the kinds of requeue that it applies to
	Min, Max                time.Duration
	Multiplier              float64 // zero for linear growth
}

// Delay returns the backoff after the requeueCount-th requeue.
func (b Backoff) Delay(requeueCount uint32) time.Duration {
	if b.Min == 0 {
		return 0
	}
	factor := float64(requeueCount)
	if b.Multiplier != 0 {
		factor = math.Pow(b.Multiplier, factor-1)
	}
	if delay := float64(b.Min) * factor; delay < float64(b.Max) {
		return time.Duration(delay)
	}
	return b.Max
}

// checkRetry rejects combinations of x-delayed-retry arguments in which one would have no effect.
func checkRetry(arguments field.Table, subject string) error {
	retry := NewQueueSettings(arguments, nil).Retry
	_, hasMax := arguments["x-delayed-retry-max"]
	switch {
	case (retry.AfterNack || retry.AfterFailure) && retry.Min == 0:
		return errcode.Errorf(errcode.Invalid, "invalid arg 'x-delayed-retry-type' for %s: it needs 'x-delayed-retry-min' above 0", subject)
	case retry.Max < retry.Min:
		return errcode.Errorf(errcode.Invalid, "invalid arg 'x-delayed-retry-max' for %s: it is less than 'x-delayed-retry-min'", subject)
	case retry.Multiplier > 1 && !hasMax:
		return errcode.Errorf(errcode.Invalid, "invalid arg 'x-delayed-retry-multiplier' for %s: it needs 'x-delayed-retry-max'", subject)
	}
	return nil
}
