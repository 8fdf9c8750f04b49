package access

import (
	"slices"
	"testing"
)

func TestBootstrapCreatesGuestOnce(t *testing.T) {
	f := newFixture(t)
	f.must(f.Bootstrap("", "", []string{"/", "shop"}))
	expected := []Permission{{Guest, "/", ".*", ".*", ".*"}, {Guest, "shop", ".*", ".*", ".*"}}
	if !f.login(Guest, Guest).HasTag(Administrator) || !f.OnlyGuest() || !slices.Equal(f.Permissions(), expected) {
		t.Errorf("users %v with permissions %v", f.Users(), f.Permissions())
	}
	f.put(UserChange{Name: Guest, Password: new("changed")})
	f.restart()
	f.must(f.Bootstrap("", "", nil))
	f.assertLoginFails(Guest, Guest)
	f.login(Guest, "changed")
}

func TestAdministratorReplacesGuest(t *testing.T) {
	f := newFixture(t)
	f.must(f.Bootstrap("", "", []string{"/"}))
	guest := f.login(Guest, Guest)
	_, secret, err := f.CreateToken(Guest, "", 0)
	f.must(err)

	f.must(f.Bootstrap("root", "secret", []string{"/"}))
	assertInvalid(t, guest)
	for range 2 {
		f.assertLoginFails(Guest, Guest)
		_, err = f.LoginToken(secret, true)
		assertError(t, err, ErrRefused, "")
		if root := f.login("root", "secret"); !root.HasTag(Administrator) || !root.Can(Configure, "/", "q") || f.OnlyGuest() {
			t.Errorf("users %v with permissions %v", f.Users(), f.Permissions())
		}
		f.restart()
	}
}

func TestBootstrapLeavesOtherAccountsAlone(t *testing.T) {
	f := newFixture(t)
	f.must(f.Bootstrap("root", "secret", nil))
	for _, admin := range [][2]string{{"", ""}, {"root", "other"}, {"root", ""}, {"second", "secret"}} {
		f.must(f.Bootstrap(admin[0], admin[1], nil))
	}
	f.login("root", "secret")
	if users := f.Users(); len(users) != 1 {
		t.Errorf("users: %v", users)
	}
}

func TestBootstrapNeedsBothNameAndPassword(t *testing.T) {
	f := newFixture(t)
	f.must(f.Bootstrap("", "", nil))
	assertError(t, f.Bootstrap("root", "", nil), ErrInvalid, "is empty")
	assertError(t, f.Bootstrap("", "secret", nil), ErrInvalid, "no user name")
	f.login(Guest, Guest)
}
