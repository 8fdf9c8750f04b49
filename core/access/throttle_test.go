package access

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, where a slow hash takes exactly hashTime.
const hashTime = 200 * time.Millisecond

// newUncachedFixture has users who have not logged in since the start, and counts its slow hashes.
func newUncachedFixture(t *testing.T, names ...string) (f *fixture, hashes *atomic.Int64) {
	f, hashes = newFixture(t), new(atomic.Int64)
	for _, name := range names {
		f.add(name)
	}
	f.restart()
	var running atomic.Int64
	f.deriveKey = func(text string, salt []byte, rounds int) ([]byte, error) {
		hashes.Add(1)
		if running.Add(1) > 1 {
			t.Error("two slow hashes ran at once")
		}
		defer running.Add(-1)
		time.Sleep(hashTime)
		return deriveKey(text, salt, rounds)
	}
	return f, hashes
}

func TestSimultaneousFirstLoginsShareOneHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, hashes := newUncachedFixture(t, "app")
		var logins sync.WaitGroup
		for range 64 {
			logins.Go(func() {
				if _, err := f.Login(t.Context(), "app", "secret", false); err != nil {
					t.Error(err)
				}
			})
		}
		logins.Wait()
		if hashes.Load() != 1 {
			t.Errorf("%d slow hashes; expected 1", hashes.Load())
		}
	})
}

func TestDefaultGuestNeedsNoSlowHash(t *testing.T) {
	f, hashes := newUncachedFixture(t)
	f.must(f.Bootstrap("", "", nil))
	f.login(Guest, Guest)
	if hashes.Load() != 0 {
		t.Errorf("%d slow hashes; expected none", hashes.Load())
	}
}

func TestEveryRefusalCostsOneHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, hashes := newUncachedFixture(t, "cold", "warm")
		f.login("warm", "secret")
		f.put(UserChange{Name: "imported", PasswordHash: new(exportedHash)})
		f.put(UserChange{Name: "passwordless"})
		for _, name := range []string{"cold", "warm", "imported", "passwordless", "unknown"} {
			hashes.Store(0)
			f.assertLoginFails(name, "wrong")
			if hashes.Load() != 1 {
				t.Errorf("refusing %s took %d slow hashes; expected 1", name, hashes.Load())
			}
		}
	})
}

func TestThrottleServesOthersDuringAFloodOfFailures(t *testing.T) {
	for kind, nameOf := range map[string]func(int) string{
		"one cold name": func(int) string { return "cold" },
		"one warm name": func(int) string { return "warm" },
		"unknown names": func(i int) string { return fmt.Sprint("nobody", i) },
	} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, hashes := newUncachedFixture(t, "cold", "warm", "other")
				f.login("warm", "secret")
				hashes.Store(0)
				start := time.Now()
				var flood sync.WaitGroup
				var busy atomic.Int64
				for i := range 500 {
					flood.Go(func() {
						_, err := f.Login(t.Context(), nameOf(i), fmt.Sprint("guess", i), false)
						if errors.Is(err, ErrBusy) {
							busy.Add(1)
						} else {
							assertError(t, err, ErrRefused, "")
						}
					})
				}
				synctest.Wait()

				f.login("warm", "secret")
				if waited := time.Since(start); waited != 0 {
					t.Errorf("a cached login waited %s", waited)
				}
				f.login("other", "secret")
				if waited := time.Since(start); waited > (2+backoffFactor)*hashTime {
					t.Errorf("a first login took %s, so it waited for more than one failure", waited)
				}

				flood.Wait()
				if waited := time.Since(start); waited > maxLoginWait+hashTime {
					t.Errorf("the last failure took %s", waited)
				}
				failures, most := hashes.Load()-1, int64(maxLoginWait/((1+backoffFactor)*hashTime))+1
				if failures > most || busy.Load() != 500-failures {
					t.Errorf("%d failures were hashed (at most %d may be) and %d were busy", failures, most, busy.Load())
				}
				f.login("cold", "secret")
			})
		})
	}
}

func TestThrottleReleasesACancelledLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := newUncachedFixture(t, "app")
		f.assertLoginFails("nobody", "wrong")
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := f.Login(ctx, "app", "secret", false)
		assertError(t, err, ErrBusy, "")
		f.login("app", "secret")
	})
}

func TestLoginFailsIfThePasswordChangesDuringTheHash(t *testing.T) {
	for _, change := range []func(*fixture){
		func(f *fixture) { f.put(UserChange{Name: "app", PasswordHash: new("")}) },
		func(f *fixture) { f.must(f.DeleteUser("app")) },
	} {
		synctest.Test(t, func(t *testing.T) {
			f, _ := newUncachedFixture(t, "app")
			var login sync.WaitGroup
			login.Go(func() { f.assertLoginFails("app", "secret") })
			synctest.Wait()
			change(f)
			login.Wait()
		})
	}
}
