package stall

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestMonitorReportsOldestOperationUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var monitor Monitor
		go monitor.Run(t.Context())
		for _, duration := range []time.Duration{6 * time.Second, time.Second} {
			go func() { _ = monitor.Track(func() error { time.Sleep(duration); return nil }) }()
		}
		for second, expected := range []bool{false, false, false, false, true, true, false} {
			time.Sleep(time.Second / 2)
			if err := monitor.Check("a sync", DefaultTimeout); (err != nil) != expected {
				t.Fatalf("Check returns %v after %d.5s, expected stalled=%t", err, second, expected)
			}
			time.Sleep(time.Second / 2)
		}
	})
}
