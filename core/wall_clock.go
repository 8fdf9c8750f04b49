package core

import (
	"time"

	"github.com/settmq/sett/core/store"
)

// readWallClock returns the system time, which an operator or NTP may step in either direction.
// The fault harness builds a binary with a changed copy of this file.
func readWallClock() store.Instant { return store.Instant(time.Now().UnixNano()) }
