package store

import (
	"math"
	"time"
)

// An Instant is a time in nanoseconds since the Unix epoch. Unless its name says that it is wall-clock
// time, it is engine time, which differs from that after the system clock has been stepped; see the engine's clock.
type Instant int64

// Never is later than every other instant.
const Never Instant = math.MaxInt64

// Add returns the instant d later, or Never if that is past the end of time. d is not negative.
func (i Instant) Add(d time.Duration) Instant {
	if i > Never-Instant(d) {
		return Never
	}
	return i + Instant(d)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Time converts the instant.
func (i Instant) Time() time.Time { return time.Unix(0, int64(i)).UTC() }
