package access

import (
	"crypto/md5"
	"crypto/sha512"
	"encoding/base64"
	"strings"
	"testing"
)

func TestOnlyTheExactPasswordWorks(t *testing.T) {
	long := strings.Repeat("x", 200)
	f := newFixture(t)
	f.put(UserChange{Name: "app", Password: new(long)})
	f.add("short")
	f.restart()
	for range 2 { // against the slow hash, then against the cache
		f.assertLoginFails("app", long[:199])
		f.assertLoginFails("app", long+"x")
		f.assertLoginFails("App", long)
		f.assertLoginFails("short", "secret\x00")
		f.assertLoginFails("short", "")
		f.login("app", long)
		f.login("short", "secret")
	}
}

func TestPasswordChangeClearsTheCache(t *testing.T) {
	f := newFixture(t)
	before := f.add("app")
	f.put(UserChange{Name: "app", Password: new("other")})
	f.assertLoginFails("app", "secret")
	f.login("app", "other")
	f.put(UserChange{Name: "app", PasswordHash: new("")})
	f.assertLoginFails("app", "other")
	f.assertLoginFails("app", "")
	if !before.Valid() {
		t.Error("a change of password ended an earlier login")
	}
}

func TestRabbitMQHashesWorkAndExportUnchanged(t *testing.T) {
	salted := func(sum []byte) string { return base64.StdEncoding.EncodeToString(append([]byte("salt"), sum...)) }
	sum512, sum5 := sha512.Sum512([]byte("saltsecret")), md5.Sum([]byte("saltsecret"))
	for algorithm, hash := range map[string]string{
		"rabbit_password_hashing_sha256": exportedHash,
		"rabbit_password_hashing_sha512": salted(sum512[:]),
		"rabbit_password_hashing_md5":    salted(sum5[:]),
	} {
		f := newFixture(t)
		f.put(UserChange{Name: "app", PasswordHash: &hash, HashingAlgorithm: algorithm})
		f.restart()
		f.assertLoginFails("app", "Secret")
		f.login("app", "secret")
		if u, _ := f.User("app"); u.PasswordHash != hash || u.HashingAlgorithm != algorithm {
			t.Errorf("%s was exported as %+v", algorithm, u)
		}
	}
}

func TestOurHashImportsAgain(t *testing.T) {
	from, to := newFixture(t), newFixture(t)
	from.HashRounds = 7
	from.add("app")
	from.add("twin")
	users := from.Users()
	if users[0].PasswordHash == users[1].PasswordHash {
		t.Error("equal passwords have equal hashes")
	}
	to.put(UserChange{Name: "app", PasswordHash: &users[0].PasswordHash, HashingAlgorithm: users[0].HashingAlgorithm})
	to.assertLoginFails("app", "other")
	to.login("app", "secret")
}

// The format is in data directories and exports. This hash comes from Python's hashlib.
func TestOurHashFormatIsStable(t *testing.T) {
	f := newFixture(t)
	f.put(UserChange{
		Name:             "app",
		PasswordHash:     new("AAAD6DAxMjM0NTY3ODlhYmNkZWYCw009BrI357sFnU2ZCW3rUWfbFin4HxP/FUZC2wdGvA=="),
		HashingAlgorithm: "sett_password_hashing_pbkdf2_sha256",
	})
	f.login("app", "secret")
}

func TestGuestWorksOnlyLocally(t *testing.T) {
	f := newFixture(t)
	f.must(f.Bootstrap("", "", nil))
	f.add("app")
	_, secret, err := f.CreateToken(Guest, "", 0)
	f.must(err)

	f.login(Guest, Guest)
	_, err = f.LoginToken(secret, true)
	f.must(err)
	_, err = f.Login(t.Context(), "app", "secret", false)
	f.must(err)

	_, err = f.Login(t.Context(), Guest, Guest, false)
	assertError(t, err, ErrRefused, "")
	_, err = f.LoginToken(secret, false)
	assertError(t, err, ErrRefused, "")
}

func BenchmarkCachedLogin(b *testing.B) {
	f := newFixture(b)
	f.add("app")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := f.Login(b.Context(), "app", "secret", false); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSlowHash(b *testing.B) {
	f := newFixture(b)
	f.HashRounds = defaultRounds
	for b.Loop() {
		_, err := f.slowHash("secret")
		f.must(err)
	}
}
