package access

import (
	"sync"
	"testing"
)

func TestDirectoryKeepsLastAdministrator(t *testing.T) {
	f := newFixture(t)
	f.add("root", Administrator)
	f.add("watcher", Monitoring)
	f.put(UserChange{Name: "robot", Tags: &[]string{Administrator}}) // no password, so no replacement
	for _, change := range []UserChange{{Name: "root", Tags: &[]string{Policymaker}}, {Name: "root", PasswordHash: new("")}} {
		_, err := f.PutUser(change)
		assertError(t, err, ErrInvalid, `"root" is the last administrator`)
	}
	assertError(t, f.DeleteUser("root"), ErrInvalid, `"root" is the last administrator`)
	f.restart()
	if !f.login("root", "secret").HasTag(Administrator) {
		t.Error("a refused change was stored")
	}

	f.put(UserChange{Name: "root", Password: new("changed"), Tags: &[]string{"x", Administrator}})
	f.put(UserChange{Name: "robot", Password: new("secret")})
	f.must(f.DeleteUser("root"))
}

func TestDirectoryKeepsOneOfTwoAdministratorsRemovedConcurrently(t *testing.T) {
	for range 200 {
		f := newFixture(t)
		f.add("a", Administrator)
		f.add("b", Administrator)
		var deleteErr, putErr error
		var group sync.WaitGroup
		group.Go(func() { deleteErr = f.DeleteUser("a") })
		group.Go(func() { _, putErr = f.PutUser(UserChange{Name: "b", Tags: &[]string{}}) })
		group.Wait()
		if (deleteErr == nil) == (putErr == nil) {
			t.Fatalf("got %v and %v, expected exactly one error", deleteErr, putErr)
		}
	}
}

func TestOrderUserChangesPromotesBeforeDemoting(t *testing.T) {
	f := newFixture(t)
	f.add("old", Administrator)
	demotion := UserChange{Name: "old", Tags: &[]string{}}
	promotion := UserChange{Name: "new", Tags: &[]string{Administrator}}
	_, err := f.OrderUserChanges([]UserChange{demotion, promotion})
	assertError(t, err, ErrInvalid, `"old" is the last administrator`)

	promotion.Password = new("secret")
	ordered, err := f.OrderUserChanges([]UserChange{demotion, promotion})
	f.must(err)
	for _, change := range ordered {
		f.put(change)
	}
	if f.login("old", "secret").HasTag(Administrator) || !f.login("new", "secret").HasTag(Administrator) {
		t.Errorf("the users are %v", f.Users())
	}
}
