// Package testutil has the test helpers that testify lacks. Only tests import it.
package testutil

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Timeout is how long a test waits for anything. It is generous, because it only bounds a failure.
const Timeout = time.Minute

const pollInterval = 3 * time.Millisecond

// T is what testing.TB and rapid.T have in common.
type T interface {
	require.TestingT
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// WaitUntil polls condition until it is true. Unlike require.Eventually it calls condition on the
// test's own goroutine, so condition may use require.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for !condition() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting until %s", Timeout, description)
		}
		time.Sleep(pollInterval)
	}
}

// Receive returns the next value of a channel, or the zero value if it is closed.
func Receive[V any](t testing.TB, channel <-chan V) (value V) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(Timeout):
		t.Fatalf("timed out after %v waiting on a %T", Timeout, channel)
	}
	return value
}

// RequireContainsAll requires that text contains each of the substrings.
func RequireContainsAll(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		require.Contains(t, text, substring)
	}
}
