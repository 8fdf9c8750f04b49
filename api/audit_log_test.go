package api

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// startLogged also returns a check of all that the server has logged, less the times and addresses.
func startLogged(t *testing.T) (f *fixture, assertLog func(...string)) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	dropVolatile := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == "remote" && strings.HasPrefix(a.Value.String(), "127.0.0.1:") {
			return slog.Attr{}
		}
		return a
	}
	f = start(t, func(c *Config) {
		c.Logger = slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{ReplaceAttr: dropVolatile}))
	})
	return f, func(expected ...string) {
		t.Helper()
		content, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		if actual := strings.Split(strings.TrimSpace(string(content)), "\n"); !slices.Equal(actual, expected) {
			t.Errorf("the log is\n%sexpected\n%s", content, strings.Join(expected, "\n"))
		}
	}
}

func TestAuditLogRecordsAccessChanges(t *testing.T) {
	f, assertLog := startLogged(t)
	f.do("PUT /api/users/ada", `{"password": "secret", "tags": ["management"]}`).assertStatus(http.StatusCreated)
	f.do("PUT /api/users/ada", `{"tags": ["administrator"]}`).assertStatus(http.StatusNoContent)
	ada := f.asUser("ada", "secret")
	ada.do("PUT /api/vhosts/shop", "").assertStatus(http.StatusCreated)
	ada.do("PUT /api/permissions/shop/guest", `{"configure": "", "write": "a\nb", "read": ".*"}`).assertStatus(http.StatusCreated)
	ada.do("DELETE /api/permissions/shop/guest", "").assertStatus(http.StatusNoContent)
	var made token
	ada.do("POST /api/tokens", `{"user": "guest"}`).assertStatus(http.StatusCreated).decode(&made)
	ada.do("DELETE /api/tokens/"+made.Secret, "").assertStatus(http.StatusNotFound)
	ada.do("DELETE /api/tokens/"+made.ID, "").assertStatus(http.StatusNoContent)
	const file = `{"users": [{"name": "bob", "password": "secret", "tags": ["monitoring"]}],
		"permissions": [{"user": "bob", "vhost": "shop", "configure": "", "write": "", "read": "r"}]}`
	ada.do("POST /api/definitions?dry_run=true", file).assertStatus(http.StatusOK)
	ada.do("POST /api/definitions", file).assertStatus(http.StatusNoContent)
	ada.do("DELETE /api/vhosts/shop", "").assertStatus(http.StatusNoContent)
	f.do("DELETE /api/users/nobody", "").assertStatus(http.StatusNotFound)
	f.do("DELETE /api/users/ada", "").assertStatus(http.StatusNoContent)
	assertLog(
		`level=INFO msg="a user was set" by=guest user=ada tags=[management] password_set=true`,
		`level=INFO msg="a user was set" by=guest user=ada tags=[administrator] password_set=false`,
		`level=INFO msg="permissions were set" by=ada user=ada vhost=shop configure=.* write=.* read=.*`,
		`level=INFO msg="permissions were set" by=ada user=guest vhost=shop configure="" write="a\nb" read=.*`,
		`level=INFO msg="permissions were cleared" by=ada user=guest vhost=shop`,
		`level=INFO msg="a token was created" by=ada user=guest id=`+made.ID,
		`level=INFO msg="a token was revoked" by=ada user=guest id=`+made.ID,
		`level=INFO msg="a user was set" by=ada user=bob tags=[monitoring] password_set=true`,
		`level=INFO msg="permissions were set" by=ada user=bob vhost=shop configure="" write="" read=r`,
		`level=INFO msg="a virtual host was deleted, with its permissions" by=ada vhost=shop`,
		`level=INFO msg="a user was deleted" by=guest user=ada`,
	)
}

func TestFailedLoginLogIsRateLimitedAndOmitsSecrets(t *testing.T) {
	f, assertLog := startLogged(t)
	for _, secret := range []string{"one", "two", "three"} {
		f.withAuthorization("").do("GET /api/whoami", "").assertStatus(http.StatusUnauthorized)
		f.asUser("guest", secret).do("GET /api/whoami", "").assertStatus(http.StatusUnauthorized)
		f.asUser(secret, "guest").do("GET /api/whoami", "").assertStatus(http.StatusUnauthorized)
		f.withToken(secret).do("GET /api/whoami", "").assertStatus(http.StatusUnauthorized)
		f.do("GET /api/whoami", "", "X-Forwarded-For", "192.0.2.1").assertStatus(http.StatusUnauthorized)
	}
	assertLog(
		`level=WARN msg="an HTTP login failed" cause="wrong password" user=guest attempts=1`,
		`level=WARN msg="an HTTP login failed" cause="unknown user" user="" attempts=1`,
		`level=WARN msg="an HTTP login failed" cause="bad token" user="" attempts=1`,
		`level=WARN msg="an HTTP login failed" cause="not local" user=guest attempts=1`,
	)
}
