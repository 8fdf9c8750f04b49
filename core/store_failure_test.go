package core_test

import (
	"testing"
	"time"

	"github.com/settmq/sett/core/store"
)

func TestIdleBrokerStopsWhenItsStoreFails(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.disk.fail(store.ErrFailed)
		r.advance(2 * time.Second)
		select {
		case <-r.broker.Done():
		default:
			t.Fatal("the broker is still running")
		}
	})
}
