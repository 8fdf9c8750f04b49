package access

import (
	"cmp"
	"maps"
	"slices"
)

// An administratorLevel is how far an account can be relied on to manage the broker.
type administratorLevel int

const (
	notAdministrator       administratorLevel = iota
	tokenOnlyAdministrator                    // its tokens can expire or be revoked
	passwordAdministrator
)

// administratorLevel accepts a nil profile, which is that of a deleted account.
func (p *profile) administratorLevel() administratorLevel {
	switch {
	case p == nil || !slices.Contains(p.tags, Administrator):
		return notAdministrator
	case len(p.password.hash) == 0:
		return tokenOnlyAdministrator
	}
	return passwordAdministrator
}

// checkAdministratorRemainsLocked refuses new profiles, by user name and nil for a deletion, that
// would lower the highest administratorLevel among the accounts.
func (d *Directory) checkAdministratorRemainsLocked(profiles map[string]*profile) error {
	var demoted string
	var lost, remaining administratorLevel
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		level := profiles[name].administratorLevel()
		remaining = max(remaining, level)
		if a := d.accounts[name]; a != nil && a.profile.Load().administratorLevel() > max(level, lost) {
			demoted, lost = name, a.profile.Load().administratorLevel()
		}
	}
	if remaining >= lost {
		return nil
	}
	for name, a := range d.accounts {
		if _, changed := profiles[name]; !changed && a.profile.Load().administratorLevel() >= lost {
			return nil
		}
	}
	return newInvalidError("user %q is the last administrator, and must keep its account, tag and password; "+
		"first give another user the administrator tag and a password", demoted)
}

// OrderUserChanges returns valid changes to distinct users in an order in which PutUser accepts them
// all: promotions come before demotions. It fails if together they would remove the last administrator.
func (d *Directory) OrderUserChanges(changes []UserChange) ([]UserChange, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	profiles := make(map[string]*profile, len(changes))
	for _, c := range changes {
		var next *password
		switch {
		case c.Password != nil:
			next = &password{hash: []byte{0}} // only its presence matters, so the slow hash is skipped
		case c.PasswordHash != nil:
			next, _ = parsePassword(c.HashingAlgorithm, *c.PasswordHash) // Check has accepted it
		}
		profiles[c.Name] = d.buildProfileLocked(c, next)
	}
	ordered := slices.SortedStableFunc(slices.Values(changes), func(a, b UserChange) int {
		return cmp.Compare(profiles[b.Name].administratorLevel(), profiles[a.Name].administratorLevel())
	})
	return ordered, d.checkAdministratorRemainsLocked(profiles)
}
