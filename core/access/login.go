package access

import (
	"bytes"
	"context"
	"crypto/sha256"
)

// Login checks a password. local says that the client is on loopback. The error is ErrRefused, or
// ErrBusy if the check could not start within a few seconds or before ctx ended.
func (d *Directory) Login(ctx context.Context, name, password string, local bool) (*Identity, error) {
	if name == Guest && !local {
		return nil, ErrNotLocal
	}
	a, stored := d.findPassword(name)
	if a != nil {
		switch stored.checkCache(password) {
		case right:
			return &a.identity, nil
		case undecided:
			return d.verifySlowHash(ctx, a, stored, password)
		case wrong:
		}
	}
	return nil, d.rejectAfterDummyHash(ctx, password)
}

func (d *Directory) findPassword(name string) (*account, *password) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	a := d.accounts[name]
	if a == nil {
		return nil, nil
	}
	return a, a.profile.Load().password
}

// verifySlowHash checks the text against the slow hash, unless a login ahead of it verifies the same text.
func (d *Directory) verifySlowHash(ctx context.Context, a *account, stored *password, text string) (*Identity, error) {
	err := stored.queue.run(ctx, func(ctx context.Context) error {
		if stored.checkCache(text) == right {
			return nil
		}
		return d.throttle.run(ctx, func() bool {
			matches := d.matchesSlowHash(stored.hash, text)
			if matches {
				stored.cacheMatch(text)
			}
			return matches
		})
	})
	if err != nil {
		return nil, err
	}
	// The user may have gone, or changed password, during the wait.
	if p := a.profile.Load(); p == nil || !bytes.Equal(p.password.hash, stored.hash) {
		return nil, ErrRefused
	}
	return &a.identity, nil
}

// rejectAfterDummyHash takes as long as a real check, so that the time of a refusal does not tell which users exist.
func (d *Directory) rejectAfterDummyHash(ctx context.Context, text string) error {
	return d.throttle.failing.run(ctx, func(ctx context.Context) error {
		return d.throttle.run(ctx, func() bool {
			_, _ = d.slowHash(text)
			return false
		})
	})
}

// LoginToken checks a bearer token's secret. Secrets are too long to guess, so nothing is throttled.
func (d *Directory) LoginToken(token string, local bool) (*Identity, error) {
	hash := sha256.Sum256(append(make([]byte, 0, 64), token...))
	d.mu.RLock()
	identity := d.bearers[hash]
	d.mu.RUnlock()
	if identity == nil || !identity.Valid() {
		return nil, ErrRefused
	}
	if identity.Name() == Guest && !local {
		return nil, ErrNotLocal
	}
	return identity, nil
}
