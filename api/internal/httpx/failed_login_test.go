package httpx

import (
	"slices"
	"testing"
	"time"
)

func TestFailedLoginLimiterCountsSuppressedAttempts(t *testing.T) {
	var r failedLoginLimiter
	var actual []int
	for _, second := range []int64{0, 1, 59, 60, 61, 500, 600} {
		actual = append(actual, r.record(failedLoginKey{}, time.Unix(second, 0)))
	}
	if expected := []int{1, 0, 0, 3, 0, 2, 1}; !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}
