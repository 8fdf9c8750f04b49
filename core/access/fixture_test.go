package access

import (
	"errors"
	"strings"
	"testing"
)

// The user "app", password "secret", as RabbitMQ 4.2 exports it.
const exportedHash = "JbfH+ecQt16b3RuiOahqGqQQvc07lRJb5iIiKbBuYc12+aQ9"

type memorySaver struct {
	records map[uint64][]byte
	lastID  uint64
}

func (s *memorySaver) NewID() uint64               { s.lastID++; return s.lastID }
func (s *memorySaver) Put(id uint64, value []byte) { s.records[id] = value }
func (s *memorySaver) Delete(id uint64)            { delete(s.records, id) }

// A fixture is a Directory with a cheap hash, whose helpers fail the test on any error.
type fixture struct {
	*Directory
	t     testing.TB
	store *memorySaver
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, store: &memorySaver{records: map[uint64][]byte{}}}
	f.restart()
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) restart() {
	f.t.Helper()
	d, err := Open(f.store.records, f.store)
	f.must(err)
	d.HashRounds = 2
	f.Directory = d
}

func (f *fixture) put(c UserChange) {
	f.t.Helper()
	_, err := f.PutUser(c)
	f.must(err)
}

// add creates a user whose password is "secret", and logs in.
func (f *fixture) add(name string, tags ...string) *Identity {
	f.t.Helper()
	f.put(UserChange{Name: name, Password: new("secret"), Tags: &tags})
	return f.login(name, "secret")
}

func (f *fixture) setPermission(p Permission) {
	f.t.Helper()
	_, err := f.SetPermission(p)
	f.must(err)
}

func (f *fixture) login(name, password string) *Identity {
	f.t.Helper()
	identity, err := f.Login(f.t.Context(), name, password, true)
	f.must(err)
	return identity
}

func (f *fixture) assertLoginFails(name, password string) {
	f.t.Helper()
	if identity, err := f.Login(f.t.Context(), name, password, true); identity != nil || !errors.Is(err, ErrRefused) {
		f.t.Errorf("Login(%q, %q) = %v, %v; expected a refusal", name, password, identity, err)
	}
}

func assertError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v; expected %q with %q", err, kind, words)
	}
}

func assertInvalid(t *testing.T, i *Identity) {
	t.Helper()
	if i.Valid() || i.CanAccessVHost("/") || i.Can(Read, "/", "q") || i.HasTag(Administrator) || len(i.Tags()) > 0 {
		t.Errorf("the identity of %q still has rights", i.Name())
	}
}
