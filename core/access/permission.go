package access

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
)

// A Right is a kind of operation on an exchange or queue.
type Right uint8

// The rights, as in RabbitMQ.
const (
	Configure Right = iota
	Write
	Read
)

func (r Right) String() string { return [...]string{"configure", "write", "read"}[r] }

// A Permission lets a user into a virtual host, and gives each right on the resources whose names
// match a regular expression. The expressions are RE2 and not anchored; an empty one matches nothing.
type Permission struct {
	User, VHost            string
	Configure, Write, Read string
}

// Check reports what is wrong with the permission itself, whether or not its user exists.
func (p Permission) Check() error {
	_, err := p.compile()
	return err
}

const (
	everything      = ".*"
	maxPatternBytes = 64 << 10
)

// A grant is a compiled Permission: a pattern for each Right.
type grant [3]pattern

type pattern struct {
	source string
	regexp *regexp.Regexp // nil for nothing and for everything
}

func (p pattern) matches(name string) bool {
	if p.regexp == nil {
		return p.source == everything
	}
	return p.regexp.MatchString(name)
}

func (p Permission) compile() (*grant, error) {
	if err := cmp.Or(checkName("the user name", p.User), checkName("the virtual host name", p.VHost)); err != nil {
		return nil, err
	}
	var g grant
	for right, source := range [...]string{Configure: p.Configure, Write: p.Write, Read: p.Read} {
		g[right].source = source
		if source == "" || source == everything {
			continue
		}
		what := "the " + Right(right).String() + " pattern"
		err := checkText(what, source, maxPatternBytes)
		if err != nil {
			return nil, err
		}
		if g[right].regexp, err = regexp.Compile(source); err != nil {
			return nil, newInvalidError("%s is not an RE2 expression (RE2 has no lookaround or backreferences): %q", what, err)
		}
	}
	return &g, nil
}

// Permissions lists every permission, by user and then virtual host.
func (d *Directory) Permissions() []Permission {
	d.mu.RLock()
	defer d.mu.RUnlock()
	list := []Permission{}
	for _, a := range d.listAccountsLocked() {
		grants := a.profile.Load().grants
		for _, vhost := range slices.Sorted(maps.Keys(grants)) {
			g := grants[vhost]
			list = append(list, Permission{a.name, vhost, g[Configure].source, g[Write].source, g[Read].source})
		}
	}
	return list
}

// SetPermission adds or replaces a user's permission. The caller knows that the virtual host exists.
func (d *Directory) SetPermission(permission Permission) (created bool, err error) {
	g, err := permission.compile()
	if err != nil {
		return false, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	a, err := d.findLocked(permission.User)
	if err != nil {
		return false, err
	}
	p := a.cloneProfile()
	created = p.grants[permission.VHost] == nil
	p.grants[permission.VHost] = g
	d.saveLocked(a, p)
	return created, nil
}

// SetPermissions is SetPermission for many. It saves each user once, and on an error none.
func (d *Directory) SetPermissions(permissions []Permission) error {
	grants := make([]*grant, len(permissions))
	for i, permission := range permissions {
		var err error
		if grants[i], err = permission.compile(); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	drafts := map[*account]*profile{}
	for i, permission := range permissions {
		a, err := d.findLocked(permission.User)
		if err != nil {
			return err
		}
		if drafts[a] == nil {
			drafts[a] = a.cloneProfile()
		}
		drafts[a].grants[permission.VHost] = grants[i]
	}
	for a, p := range drafts {
		d.saveLocked(a, p)
	}
	return nil
}

// ClearPermission removes a user's access to a virtual host.
func (d *Directory) ClearPermission(user, vhost string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	a, err := d.findLocked(user)
	if err != nil {
		return err
	}
	if !d.deleteGrant(a, vhost) {
		return newNotFoundError("user %q has no permissions in virtual host %q", user, vhost)
	}
	return nil
}

// ForgetVHost clears every permission in a virtual host, so that a later one of that name inherits none.
func (d *Directory) ForgetVHost(vhost string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.accounts {
		d.deleteGrant(a, vhost)
	}
}

func (d *Directory) deleteGrant(a *account, vhost string) (found bool) {
	if a.profile.Load().grants[vhost] == nil {
		return false
	}
	p := a.cloneProfile()
	delete(p.grants, vhost)
	d.saveLocked(a, p)
	return true
}
