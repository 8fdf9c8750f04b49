package access

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTokenActsAsItsUserUntilItEnds(t *testing.T) {
	for name, end := range map[string]func(*fixture, Token){
		"revoked":  func(f *fixture, token Token) { f.must(f.RevokeToken(token.ID)) },
		"expired":  func(*fixture, Token) { time.Sleep(time.Hour) },
		"new user": func(f *fixture, _ Token) { f.must(f.DeleteUser("app")); f.add("app", Administrator) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.add("root", Administrator)
				f.add("app", Administrator)
				f.setPermission(Permission{"app", "/", ".*", ".*", ".*"})
				token, secret, err := f.CreateToken("app", "deploys", time.Hour)
				f.must(err)
				f.restart()
				bearer, err := f.LoginToken(secret, false)
				f.must(err)
				if bearer.Name() != "app" || !bearer.Can(Read, "/", "q") || !bearer.Expires().Equal(time.Now().Add(time.Hour)) {
					t.Errorf("the token acts as %q until %s", bearer.Name(), bearer.Expires())
				}

				end(f, token)
				assertInvalid(t, bearer)
				for range 2 {
					_, err = f.LoginToken(secret, false)
					assertError(t, err, ErrRefused, "")
					if tokens := f.Tokens(); len(tokens) > 0 {
						t.Errorf("still listed: %v", tokens)
					}
					f.restart()
				}
			})
		})
	}
}

func TestOnlyTheSecretIsAToken(t *testing.T) {
	f := newFixture(t)
	f.add("app")
	token, secret, err := f.CreateToken("app", "", 0)
	f.must(err)
	if !strings.HasPrefix(secret, "sett_") || !token.Expires.IsZero() {
		t.Errorf("secret %q expires %s", secret, token.Expires)
	}
	for _, guess := range []string{"", "sett_", token.ID, secret + "A", secret[:len(secret)-1]} {
		_, err = f.LoginToken(guess, true)
		assertError(t, err, ErrRefused, "")
	}
	if err := f.RevokeToken(secret); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("revoking by secret: %v", err)
	}
	if record := string(f.store.records[1]); strings.Contains(record, secret[5:]) || strings.Contains(record, "secret") {
		t.Errorf("a secret is stored in %s", record)
	}
}

func TestTokenLimitIgnoresExpiredTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.add("app")
		a := f.accounts["app"]
		full := a.cloneProfile()
		for i := range maxTokensPerUser {
			id := strings.Repeat("t", i+1)
			full.tokens[id] = &token{ID: id, Expires: time.Now().Add(time.Minute)}
		}
		f.installLocked(a, full)
		_, _, err := f.CreateToken("app", "", 0)
		assertError(t, err, ErrInvalid, "limit of 1000 tokens")
		time.Sleep(time.Minute)
		_, _, err = f.CreateToken("app", "", 0)
		f.must(err)
	})
}
