package access

import "encoding/base64"

// A User is an account as it is listed and exported.
type User struct {
	Name             string
	Tags             []string
	PasswordHash     string // base64; empty if the user cannot log in with a password
	HashingAlgorithm string
}

// A UserChange creates or updates a user. A nil field keeps its current value, which for a new user
// is no password and no tags.
type UserChange struct {
	Name             string
	Password         *string
	PasswordHash     *string // empty takes the password away
	HashingAlgorithm string  // of PasswordHash; RabbitMQ's SHA-256 if empty
	Tags             *[]string
}

// Check reports what is wrong with the change, without the cost of hashing its password.
func (c UserChange) Check() error {
	if err := checkName("the user name", c.Name); err != nil {
		return err
	}
	if c.Tags != nil {
		for _, tag := range *c.Tags {
			if err := checkName("a tag", tag); err != nil {
				return err
			}
		}
	}
	switch {
	case c.Password != nil && c.PasswordHash != nil && *c.PasswordHash != "":
		return newInvalidError("user %q has both a password and a password hash; give one", c.Name)
	case c.Password != nil && *c.Password == "":
		return newInvalidError("the password of user %q is empty", c.Name)
	case c.PasswordHash != nil:
		_, err := parsePassword(c.HashingAlgorithm, *c.PasswordHash)
		return err
	}
	return nil
}

// PutUser applies the change, unless it takes the tag or the password from the last administrator.
// A new password costs a slow hash, so callers should hold no busy lock.
func (d *Directory) PutUser(c UserChange) (created bool, err error) {
	if err := c.Check(); err != nil {
		return false, err
	}
	var next *password
	switch {
	case c.Password != nil:
		next, err = d.hashPassword(c.Name, *c.Password)
	case c.PasswordHash != nil:
		next, err = parsePassword(c.HashingAlgorithm, *c.PasswordHash)
	}
	if err != nil {
		return false, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.buildProfileLocked(c, next)
	if err := d.checkAdministratorRemainsLocked(map[string]*profile{c.Name: p}); err != nil {
		return false, err
	}
	a, exists := d.accounts[c.Name]
	if !exists {
		a = newAccount(d.saver.NewID(), c.Name)
	}
	d.saveLocked(a, p)
	return !exists, nil
}

// buildProfileLocked returns the profile that the change gives its user. A nil next keeps the password.
func (d *Directory) buildProfileLocked(c UserChange, next *password) *profile {
	p := newProfile()
	if a := d.accounts[c.Name]; a != nil {
		p = a.cloneProfile()
	}
	if next != nil {
		p.password = next
	}
	if c.Tags != nil {
		p.tags = append([]string{}, *c.Tags...)
	}
	return p
}

// DeleteUser removes a user with its permissions and tokens, and ends its identities.
// It refuses to remove the last administrator.
func (d *Directory) DeleteUser(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	a, err := d.findLocked(name)
	if err != nil {
		return err
	}
	if err := d.checkAdministratorRemainsLocked(map[string]*profile{name: nil}); err != nil {
		return err
	}
	d.saver.Delete(a.id)
	d.installLocked(a, nil)
	return nil
}

// Users lists every user, by name.
func (d *Directory) Users() []User {
	d.mu.RLock()
	defer d.mu.RUnlock()
	list := make([]User, 0, len(d.accounts))
	for _, a := range d.listAccountsLocked() {
		list = append(list, a.profile.Load().user(a.name))
	}
	return list
}

// User returns the user of that name, if there is one.
func (d *Directory) User(name string) (User, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	a := d.accounts[name]
	if a == nil {
		return User{}, false
	}
	return a.profile.Load().user(name), true
}

func (p *profile) user(name string) User {
	return User{
		Name:             name,
		Tags:             append([]string{}, p.tags...),
		PasswordHash:     base64.StdEncoding.EncodeToString(p.password.hash),
		HashingAlgorithm: p.password.algorithm,
	}
}
