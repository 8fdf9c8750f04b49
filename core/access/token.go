package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	tokenPrefix         = "sett_" // lets secret scanners recognise one
	maxTokensPerUser    = 1000    // they share the user's record, which every change rewrites
	maxDescriptionBytes = 1024
)

// A Token describes a bearer token, which acts with all the rights of its user.
type Token struct {
	ID, User, Description string
	Created, Expires      time.Time // Expires is zero if the token never does
}

type token struct {
	Token
	hash digest // of the secret
}

func (t *token) expired() bool { return !t.Expires.IsZero() && !time.Now().Before(t.Expires) }

// CreateToken issues a token that lasts for ttl, or with zero until it is revoked.
// The secret is not kept and cannot be shown again.
func (d *Directory) CreateToken(user, description string, ttl time.Duration) (t Token, secret string, err error) {
	if ttl < 0 {
		return Token{}, "", newInvalidError("a token's lifetime of %s is negative", ttl)
	}
	if err := checkText("the token's description", description, maxDescriptionBytes); err != nil {
		return Token{}, "", err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	a, err := d.findLocked(user)
	if err != nil {
		return Token{}, "", err
	}
	p := a.cloneProfile()
	maps.DeleteFunc(p.tokens, func(_ string, t *token) bool { return t.expired() })
	if len(p.tokens) >= maxTokensPerUser {
		return Token{}, "", newInvalidError("user %q has the limit of %d tokens; revoke one first", user, maxTokensPerUser)
	}

	t = Token{ID: strings.ToLower(rand.Text()), User: user, Description: description, Created: time.Now().UTC()}
	if ttl > 0 {
		t.Expires = t.Created.Add(ttl)
	}
	secret = tokenPrefix + rand.Text()
	p.tokens[t.ID] = &token{Token: t, hash: sha256.Sum256([]byte(secret))}
	d.saveLocked(a, p)
	return t, secret, nil
}

// Tokens lists the tokens that have not expired, by user and then oldest first.
func (d *Directory) Tokens() []Token {
	d.mu.RLock()
	defer d.mu.RUnlock()
	list := make([]Token, 0, len(d.bearers))
	for _, bearer := range d.bearers {
		if !bearer.token.expired() {
			list = append(list, bearer.token.Token)
		}
	}
	slices.SortFunc(list, func(a, b Token) int {
		return cmp.Or(cmp.Compare(a.User, b.User), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	return list
}

// RevokeToken ends a token and the identities that came from it.
func (d *Directory) RevokeToken(id string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.accounts {
		if a.profile.Load().tokens[id] != nil {
			p := a.cloneProfile()
			delete(p.tokens, id)
			d.saveLocked(a, p)
			return nil
		}
	}
	// The ID is left out because it may be a secret given by mistake.
	return newNotFoundError("no token has that ID")
}
