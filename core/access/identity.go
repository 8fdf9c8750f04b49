package access

import (
	"slices"
	"time"
)

// The tags that have a meaning. A user may carry others.
const (
	Administrator = "administrator"
	Monitoring    = "monitoring"
	Policymaker   = "policymaker"
	Management    = "management"
	Impersonator  = "impersonator"
)

// An Identity is a user who has logged in. It is safe for concurrent use and takes no lock.
// It answers from the user's current state, and says no to everything once it is not valid.
type Identity struct {
	account *account
	token   *token // nil after a password login
}

// current returns the user's profile, or nil if the identity has ended.
func (i *Identity) current() *profile {
	p := i.account.profile.Load()
	if p != nil && i.token != nil && (p.tokens[i.token.ID] != i.token || i.token.expired()) {
		return nil
	}
	return p
}

// Name returns the user's name.
func (i *Identity) Name() string { return i.account.name }

// Valid reports whether the user still exists and the token, if one was used, still holds.
// As in RabbitMQ, a change of password does not end the logins made before it.
func (i *Identity) Valid() bool { return i.current() != nil }

// Expires returns when the identity's token expires, or the zero time if it never does.
func (i *Identity) Expires() time.Time {
	if i.token == nil {
		return time.Time{}
	}
	return i.token.Expires
}

// Tags returns a copy of the user's tags, without those that they imply. It is never nil.
func (i *Identity) Tags() []string {
	if p := i.current(); p != nil {
		return append([]string{}, p.tags...)
	}
	return []string{}
}

// HasTag reports whether the user has the tag, or one that implies it.
func (i *Identity) HasTag(tag string) bool {
	p := i.current()
	return p != nil && slices.ContainsFunc(p.tags, func(held string) bool { return implies(held, tag) })
}

func implies(held, wanted string) bool {
	switch wanted {
	case held:
		return true
	case Monitoring, Policymaker:
		return held == Administrator
	case Management:
		return held == Administrator || held == Monitoring || held == Policymaker
	}
	return false
}

// CanAccessVHost reports whether the user has permissions, even empty ones, in the virtual host.
func (i *Identity) CanAccessVHost(vhost string) bool {
	p := i.current()
	return p != nil && p.grants[vhost] != nil
}

// Can reports whether the user has the right on the exchange or queue of that name.
// Callers name the default exchange "amq.default".
func (i *Identity) Can(right Right, vhost, resource string) bool {
	p := i.current()
	if p == nil {
		return false
	}
	g := p.grants[vhost]
	return g != nil && g[right].matches(resource)
}
