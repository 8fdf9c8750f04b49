package access

// Guest is the name, and the first password, of the default account. It works only from loopback.
const Guest = "guest"

// Bootstrap gives a broker its first administrator, with full permissions on the virtual hosts.
// That is adminUser, who replaces guest, or without one guest. Once there is any other account,
// Bootstrap does nothing.
func (d *Directory) Bootstrap(adminUser, adminPassword string, vhosts []string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.onlyGuestLocked() {
		return nil
	}
	guest := d.accounts[Guest]
	if adminUser == "" {
		if adminPassword != "" {
			return newInvalidError("the administrator has a password but no user name")
		}
		if guest != nil {
			return nil
		}
		adminUser, adminPassword = Guest, Guest
	}
	if err := (UserChange{Name: adminUser, Password: &adminPassword}).Check(); err != nil {
		return err
	}

	p := newProfile()
	p.tags = []string{Administrator}
	var err error
	if p.password, err = d.hashPassword(adminUser, adminPassword); err != nil {
		return err
	}
	for _, vhost := range vhosts {
		full := Permission{User: adminUser, VHost: vhost, Configure: everything, Write: everything, Read: everything}
		if p.grants[vhost], err = full.compile(); err != nil {
			return err
		}
	}

	if guest == nil {
		d.saveLocked(newAccount(d.saver.NewID(), adminUser), p)
		return nil
	}
	// Overwriting guest's record is one write, so no crash leaves both accounts, or neither.
	d.installLocked(guest, nil)
	d.saveLocked(newAccount(guest.id, adminUser), p)
	return nil
}

// OnlyGuest reports whether there is no account but guest, so that nobody can log in from elsewhere.
func (d *Directory) OnlyGuest() bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.onlyGuestLocked()
}

func (d *Directory) onlyGuestLocked() bool {
	return len(d.accounts) == 0 || len(d.accounts) == 1 && d.accounts[Guest] != nil
}
