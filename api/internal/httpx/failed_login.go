package httpx

import (
	"net/http"
	"sync"
	"time"
)

// failedLoginLogInterval is the minimum interval between two log lines with the same failedLoginKey.
const failedLoginLogInterval = time.Minute

// A failedLoginKey groups failed logins. user is an existing user or empty, so a client cannot create an unbounded
// number of keys.
type failedLoginKey struct{ cause, user string }

// failedLoginLimiter rate-limits the log lines about failed logins.
type failedLoginLimiter struct {
	mu       sync.Mutex
	counters map[failedLoginKey]failedLoginCounter
}

type failedLoginCounter struct {
	suppressUntil   time.Time
	suppressedCount int
}

// record counts a failed login. It returns the number of attempts to log now, or 0 if the line is suppressed.
func (r *failedLoginLimiter) record(key failedLoginKey, now time.Time) (attempts int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counters == nil {
		r.counters = map[failedLoginKey]failedLoginCounter{}
	}
	counter := r.counters[key]
	counter.suppressedCount++
	if !now.Before(counter.suppressUntil) {
		attempts, counter = counter.suppressedCount, failedLoginCounter{suppressUntil: now.Add(failedLoginLogInterval)}
	}
	r.counters[key] = counter
	return attempts
}

func (g *Group) logFailedLogin(r *http.Request, cause, name string) {
	user, exists := g.Broker.Users().User(name)
	if name != "" && !exists { // name is not logged: it may be a password entered in the wrong field
		cause = "unknown user"
	}
	if attempts := g.failedLogins.record(failedLoginKey{cause, user.Name}, time.Now()); attempts > 0 {
		g.Log.Warn("an HTTP login failed", "cause", cause, "user", user.Name, "remote", r.RemoteAddr, "attempts", attempts)
	}
}
