package access

import (
	"encoding/base64"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPutUserKeepsWhatIsNotGiven(t *testing.T) {
	f := newFixture(t)
	tags := []string{Monitoring}
	for i, change := range []UserChange{{Tags: &tags}, {Password: new("secret")}, {}} {
		change.Name = "app"
		if created, err := f.PutUser(change); err != nil || created != (i == 0) {
			t.Errorf("change %d: created %t, %v", i, created, err)
		}
	}
	for i := range 2 {
		if created, err := f.SetPermission(Permission{User: "app", VHost: "/"}); err != nil || created != (i == 0) {
			t.Errorf("permission %d: created %t, %v", i, created, err)
		}
	}
	user := f.login("app", "secret")
	// None of these slices is the Directory's own.
	tags[0], user.Tags()[0], f.Users()[0].Tags[0] = Administrator, Administrator, Administrator
	if !slices.Equal(user.Tags(), []string{Monitoring}) {
		t.Errorf("tags: %v", user.Tags())
	}
}

func TestBadUsersAreRefused(t *testing.T) {
	withRounds := func(b byte) *string {
		return new(base64.StdEncoding.EncodeToString(slices.Repeat([]byte{b}, slowHashBytes)))
	}
	f := newFixture(t)
	for words, change := range map[string]UserChange{
		"user name is empty":  {},
		"256 bytes":           {Name: strings.Repeat("é", 128)},
		"not UTF-8":           {Name: "\xff"},
		"a tag is empty":      {Name: "app", Tags: &[]string{""}},
		`"app" is empty`:      {Name: "app", Password: new("")},
		"both":                {Name: "app", Password: new("hunter2"), PasswordHash: new(exportedHash)},
		"not base64":          {Name: "app", PasswordHash: new("hunter2")},
		"has 36 bytes":        {Name: "app", PasswordHash: new(exportedHash), HashingAlgorithm: rabbitMD5},
		`"bcrypt" is none of`: {Name: "app", PasswordHash: new(exportedHash), HashingAlgorithm: "bcrypt"},
		"has 0 rounds":        {Name: "app", PasswordHash: withRounds(0), HashingAlgorithm: settPBKDF2},
		"4294967295 rounds":   {Name: "app", PasswordHash: withRounds(255), HashingAlgorithm: settPBKDF2},
	} {
		assertError(t, change.Check(), ErrInvalid, words)
		_, err := f.PutUser(change)
		assertError(t, err, ErrInvalid, words)
		if err != nil && (strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), exportedHash)) {
			t.Errorf("a secret is in %q", err)
		}
	}
	if len(f.store.records) > 0 {
		t.Errorf("saved: %v", f.Users())
	}
	f.add(strings.Repeat("n", 255))
}

func TestBadPermissionsAndTokensAreRefused(t *testing.T) {
	f := newFixture(t)
	f.add("app")
	for words, p := range map[string]Permission{
		"virtual host name is empty": {User: "app"},
		"write pattern":              {User: "app", VHost: "/", Write: "("},
		"lookaround":                 {User: "app", VHost: "/", Configure: `^(?!amq\.)`},
		"read pattern has 65537":     {User: "app", VHost: "/", Read: strings.Repeat("a", maxPatternBytes+1)},
	} {
		assertError(t, p.Check(), ErrInvalid, words)
		_, err := f.SetPermission(p)
		assertError(t, err, ErrInvalid, words)
	}
	_, _, err := f.CreateToken("app", "", -time.Second)
	assertError(t, err, ErrInvalid, "negative")
	_, _, err = f.CreateToken("app", "\xff", 0)
	assertError(t, err, ErrInvalid, "description")

	_, _, err = f.CreateToken("nobody", "", 0)
	assertError(t, err, ErrNotFound, `"nobody"`)
	_, err = f.SetPermission(Permission{User: "nobody", VHost: "/"})
	assertError(t, err, ErrNotFound, `"nobody"`)
	assertError(t, f.DeleteUser("nobody"), ErrNotFound, `"nobody"`)
	assertError(t, f.ClearPermission("nobody", "/"), ErrNotFound, `"nobody"`)
	assertError(t, f.ClearPermission("app", "shop"), ErrNotFound, `"shop"`)
	assertError(t, f.RevokeToken("x"), ErrNotFound, "token")
}

func TestOpenRestoresTheSameDirectory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	f := newFixture(t)
	for range 500 {
		user, vhost := pick("a", "b", `"<é>`), pick("/", "shop", "\n")
		var err error
		switch random.IntN(9) {
		case 0, 1:
			_, err = f.PutUser(UserChange{Name: user, Password: &vhost, Tags: &[]string{pick(Monitoring, "x")}})
		case 2, 3:
			_, err = f.SetPermission(Permission{user, vhost, pick("", ".*"), pick("^a", "b$"), pick("", `\.`)})
		case 4:
			_, _, err = f.CreateToken(user, vhost, math.MaxInt64*time.Duration(random.IntN(2)))
		case 5:
			err = f.ClearPermission(user, vhost)
		case 6:
			f.ForgetVHost(vhost)
		case 7:
			if tokens := f.Tokens(); len(tokens) > 1 {
				err = f.RevokeToken(tokens[1].ID)
			}
		case 8:
			err = f.DeleteUser(user)
		}
		if !errors.Is(err, ErrNotFound) {
			f.must(err)
		}
		before := []any{f.Users(), f.Permissions(), f.Tokens()}
		f.restart()
		if after := []any{f.Users(), f.Permissions(), f.Tokens()}; !reflect.DeepEqual(before, after) {
			t.Fatalf("before a restart:\n%v\nafter:\n%v", before, after)
		}
	}
}

func TestOpenRejectsCorruptRecords(t *testing.T) {
	for _, value := range []string{
		`{"name":`,
		`{}`,
		`{"name":"twice"}`,
		`{"name":"a","password_hash":"AAAA"}`,
		`{"name":"a","permissions":{"/":{"read":"("}}}`,
		`{"name":"a","tokens":{"t":{"sha256":"AAAA"}}}`,
	} {
		_, err := Open(map[uint64][]byte{1: []byte(`{"name":"twice"}`), 77: []byte(value)}, nil)
		if err == nil || !strings.Contains(err.Error(), "77") {
			t.Errorf("Open(%s): %v; expected an error that names the record", value, err)
		}
	}
}
