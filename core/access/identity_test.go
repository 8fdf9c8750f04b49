package access

import (
	"slices"
	"sync"
	"testing"
)

func TestTagHierarchy(t *testing.T) {
	all := []string{Administrator, Monitoring, Policymaker, Management, Impersonator, "custom"}
	for held, expected := range map[string][]string{
		Administrator: {Administrator, Monitoring, Policymaker, Management},
		Monitoring:    {Monitoring, Management},
		Policymaker:   {Policymaker, Management},
		Management:    {Management},
		Impersonator:  {Impersonator},
		"custom":      {"custom"},
	} {
		user := newFixture(t).add("app", held)
		got := slices.DeleteFunc(slices.Clone(all), func(tag string) bool { return !user.HasTag(tag) })
		if !slices.Equal(got, expected) {
			t.Errorf("%s has %v; expected %v", held, got, expected)
		}
	}
}

func TestEachRightFollowsItsOwnPattern(t *testing.T) {
	f := newFixture(t)
	user := f.add("app")
	for _, c := range []struct {
		pattern, resource string
		expected          bool
	}{
		{".*", "anything", true},
		{".*", "two\nlines", true},
		{"", "orders", false},
		{"", "", false},
		{"^$", "orders", false},
		{"der", "orders", true},
		{"^orders$", "orders", true},
		{"^orders$", "orders.eu", false},
		{"^orders$", "x\norders", false},
		{`^(amq\.gen.*|amq\.default)$`, "amq.default", true},
	} {
		for granted, p := range map[Right]Permission{
			Configure: {Configure: c.pattern}, Write: {Write: c.pattern}, Read: {Read: c.pattern},
		} {
			p.User, p.VHost = "app", "/"
			f.setPermission(p)
			for _, asked := range []Right{Configure, Write, Read} {
				if got := user.Can(asked, "/", c.resource); got != (c.expected && asked == granted) {
					t.Errorf("with %s %q, Can(%s, %q) = %t", granted, c.pattern, asked, c.resource, got)
				}
			}
			if !user.CanAccessVHost("/") || user.CanAccessVHost("shop") || user.Can(granted, "shop", c.resource) {
				t.Errorf("%+v does not apply to exactly its own virtual host", p)
			}
		}
	}
}

func TestChangesReachOpenIdentities(t *testing.T) {
	f := newFixture(t)
	f.add("root", Administrator)
	user := f.add("app", Administrator)
	for _, vhost := range []string{"/", "cleared", "forgotten"} {
		f.setPermission(Permission{"app", vhost, ".*", ".*", ".*"})
	}
	f.must(f.ClearPermission("app", "cleared"))
	f.ForgetVHost("forgotten")
	f.put(UserChange{Name: "app", Tags: &[]string{Monitoring}})
	if !user.CanAccessVHost("/") || user.CanAccessVHost("cleared") || user.CanAccessVHost("forgotten") || user.HasTag(Administrator) {
		t.Errorf("tags %v and permissions %v", user.Tags(), f.Permissions())
	}

	f.must(f.DeleteUser("app"))
	assertInvalid(t, user)
	if f.add("app", Administrator).CanAccessVHost("/") {
		t.Error("a new user inherited permissions")
	}
	f.setPermission(Permission{"app", "/", ".*", ".*", ".*"})
	assertInvalid(t, user)
}

func TestReadersSeeNoGapDuringChanges(t *testing.T) {
	f := newFixture(t)
	f.add("app")
	f.setPermission(Permission{"app", "/", "", "", "^q"})
	_, secret, err := f.CreateToken("app", "", 0)
	f.must(err)
	var readers sync.WaitGroup
	defer readers.Wait()
	for range 4 {
		readers.Go(func() {
			for range 500 {
				user, err := f.Login(t.Context(), "app", "secret", false)
				bearer, tokenErr := f.LoginToken(secret, false)
				if err != nil || tokenErr != nil || !user.Can(Read, "/", "q") || !bearer.Can(Read, "/", "q") {
					t.Errorf("access was interrupted: %v, %v", err, tokenErr)
					return
				}
			}
		})
	}
	for range 200 {
		f.setPermission(Permission{"app", "other", ".*", ".*", ".*"})
		f.put(UserChange{Name: "app", Password: new("secret")})
		f.ForgetVHost("other")
	}
}

func BenchmarkCan(b *testing.B) {
	f := newFixture(b)
	user := f.add("app")
	f.setPermission(Permission{User: "app", VHost: "/", Write: ".*", Read: `^orders\.`})
	for name, right := range map[string]Right{"everything": Write, "regexp": Read} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				user.Can(right, "/", "orders.eu")
			}
		})
	}
}
