package access

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// A Saver queues changes to a Directory's records, one per user, in the order of the calls.
// Its methods must not block or call the Directory.
type Saver interface {
	NewID() uint64
	Put(id uint64, value []byte)
	Delete(id uint64)
}

// A Directory holds users, their permissions and their tokens. It is safe for concurrent use.
type Directory struct {
	// HashRounds is the cost of hashing a new password. Tests may lower it before any other call.
	HashRounds int

	saver     Saver
	throttle  *throttle
	deriveKey deriveKeyFunc

	mu       sync.RWMutex
	accounts map[string]*account
	bearers  map[digest]*Identity // by the hash of a token's secret
}

// An account is a user from creation to deletion. A later user of the same name is another account.
type account struct {
	id       uint64
	name     string
	profile  atomic.Pointer[profile] // nil once deleted
	identity Identity                // of every password login
}

// A profile is a user's state at one moment. It is replaced, never changed, so readers need no lock.
type profile struct {
	password *password
	tags     []string
	grants   map[string]*grant // by virtual host
	tokens   map[string]*token // by ID
}

func newAccount(id uint64, name string) *account {
	a := &account{id: id, name: name}
	a.identity.account = a
	return a
}

func newProfile() *profile {
	return &profile{password: noPassword(), grants: map[string]*grant{}, tokens: map[string]*token{}}
}

// cloneProfile returns a copy of the account's profile to change and then save.
func (a *account) cloneProfile() *profile {
	p := *a.profile.Load()
	p.grants, p.tokens = maps.Clone(p.grants), maps.Clone(p.tokens)
	return &p
}

// Open returns the Directory that the records describe.
func Open(records map[uint64][]byte, saver Saver) (*Directory, error) {
	d := &Directory{
		HashRounds: defaultRounds,
		saver:      saver,
		throttle:   newThrottle(),
		deriveKey:  deriveKey,
		accounts:   make(map[string]*account, len(records)),
		bearers:    map[digest]*Identity{},
	}
	for id, value := range records {
		name, p, err := decodeRecord(value)
		if err != nil {
			return nil, fmt.Errorf("user record %d: %w", id, err)
		}
		if other := d.accounts[name]; other != nil {
			return nil, fmt.Errorf("user records %d and %d are both for %q", other.id, id, name)
		}
		d.installLocked(newAccount(id, name), p)
	}
	return d, nil
}

func (d *Directory) saveLocked(a *account, p *profile) {
	d.saver.Put(a.id, encodeRecord(a.name, p))
	d.installLocked(a, p)
}

// installLocked makes p the account's profile, or with nil deletes the account, and updates the indexes.
func (d *Directory) installLocked(a *account, p *profile) {
	if old := a.profile.Swap(p); old != nil {
		for _, t := range old.tokens {
			delete(d.bearers, t.hash)
		}
	}
	if p == nil {
		delete(d.accounts, a.name)
		return
	}
	d.accounts[a.name] = a
	for _, t := range p.tokens {
		d.bearers[t.hash] = &Identity{account: a, token: t}
	}
}

func (d *Directory) findLocked(name string) (*account, error) {
	if a := d.accounts[name]; a != nil {
		return a, nil
	}
	return nil, newNotFoundError("no user %q", name)
}

func (d *Directory) listAccountsLocked() []*account {
	accounts := make([]*account, 0, len(d.accounts))
	for _, name := range slices.Sorted(maps.Keys(d.accounts)) {
		accounts = append(accounts, d.accounts[name])
	}
	return accounts
}
