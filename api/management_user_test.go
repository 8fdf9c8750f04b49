package api

import (
	"bytes"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/settmq/sett/core/access"
)

const allRights = `{"configure": ".*", "write": ".*", "read": ".*"}`

func TestUserIsCreatedChangedAndDeleted(t *testing.T) {
	f := start(t)
	f.do("PUT /api/users/app", `{"password": "one", "tags": "management, mine"}`).assertStatus(201)
	f.asUser("app", "one").do("GET /api/whoami", "").assertStatus(200, `{"name":"app","tags":["management","mine"]}`)
	f.do("PUT /api/users/app", `{"password": "two"}`).assertStatus(204)
	f.asUser("app", "one").do("GET /api/whoami", "").assertStatus(401, `"error":"not_authorised"`)
	f.do("PUT /api/users/app", `{"tags": ["monitoring"]}`).assertStatus(204)
	f.do("PUT /api/users/app", `{"password": ""}`).assertStatus(400, "empty")
	f.do("PUT /api/users/app", `{"password_hash": "AAAA"}`).assertStatus(400, "3 bytes")

	f = f.restart()
	f.asUser("app", "two").do("GET /api/nodes", "").assertStatus(200)
	f.do("GET /api/users?columns=name", "").assertStatus(200, `[{"name":"app"},{"name":"guest"}]`)
	f.do("DELETE /api/users/app", "").assertStatus(204)
	f.do("GET /api/users/app", "").assertStatus(404, `"error":"Object Not Found"`)
	f.asUser("app", "two").do("GET /api/whoami", "").assertStatus(401)
}

func TestPermissionsAreSetListedAndCleared(t *testing.T) {
	f := start(t)
	app := f.addUser(access.Permission{User: "app"})
	f.do("GET /api/permissions/%2F/app", "").assertStatus(404)
	f.do("PUT /api/permissions/%2F/app", `{"configure": "^app-", "write": "", "read": ""}`).assertStatus(201)
	app.do("PUT /v1/queues/app-1", "").assertStatus(201)
	app.do("PUT /v1/queues/other", "").assertStatus(403)
	f.do("PUT /api/permissions/%2F/app", allRights).assertStatus(204)
	app.do("PUT /v1/queues/other", "").assertStatus(201)

	f.do("PUT /api/permissions/%2F/app", `{"configure": ".*"}`).assertStatus(400, "needs configure, write and read")
	f.do("PUT /api/permissions/%2F/app", `{"configure": "(?!x)", "write": "", "read": ""}`).assertStatus(400, "RE2")
	f.do("PUT /api/permissions/nowhere/app", allRights).assertStatus(400, "nowhere")
	f.do("PUT /api/permissions/%2F/nobody", allRights).assertStatus(400, "nobody")

	f.do("GET /api/users/app/permissions", "").assertStatus(200, `[{"user":"app","vhost":"/","configure":".*","write":".*","read":".*"}]`)
	f.do("GET /api/vhosts/%2F/permissions?columns=user", "").assertStatus(200, `[{"user":"app"},{"user":"guest"}]`)
	f.do("DELETE /api/permissions/%2F/app", "").assertStatus(204)
	f.do("DELETE /api/permissions/%2F/app", "").assertStatus(404)
	app.do("GET /v1/queues", "").assertStatus(403)
}

func TestVHostGrantsCreatorPermissionsAndDeleteCascades(t *testing.T) {
	f := start(t)
	f.do("PUT /api/vhosts/a%2Fb", `{"description": "shop", "tags": "x,y", "default_queue_type": "quorum"}`).assertStatus(201)
	f.do("PUT /v1/queues/q?vhost=a/b", "").assertStatus(201)
	f.do("PUT /api/vhosts/a%2Fb", `{"tags": []}`).assertStatus(204)
	f.do("PUT /api/vhosts/a%2Fb", `{"default_queue_type": "stream"}`).assertStatus(400, "streams")
	f.do("PUT /api/vhosts/a%2Fb", `{"protected_from_deletion": true}`).assertStatus(400, "not supported")
	f.do("GET /api/vhosts/a%2Fb", "").assertStatus(200, `"description":"shop","tags":[],"default_queue_type":"quorum"`)
	f.do("GET /api/queues/a%2Fb/q", "").assertStatus(200, `"type":"quorum"`)

	f.do("DELETE /api/vhosts/a%2Fb", "").assertStatus(204)
	f.do("GET /api/queues/a%2Fb", "").assertStatus(404)
	f.do("GET /api/permissions?columns=vhost", "").assertStatus(200, `[{"vhost":"/"}]`)
}

func TestAdministratorSeesEveryVirtualHostButNeedsPermissionsToUseOne(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	admin := f.addUser(access.Permission{User: "admin"}, access.Administrator)
	admin.do("GET /api/queues", "").assertStatus(200, `"jobs"`)
	admin.do("PUT /api/policies/%2F/p", `{"pattern": "x", "definition": {"max-length": 1}}`).assertStatus(201)
	admin.do("DELETE /api/queues/%2F/jobs", "").assertStatus(401)
	admin.do("GET /v1/queues", "").assertStatus(403)
}

func TestTokensAreCreatedAndRevokedByTheirUser(t *testing.T) {
	f := start(t)
	app := f.addUser(newFullPermission("app"))
	var brief, lasting token
	app.do("POST /api/tokens", `{"description": "console", "ttl": "1h"}`).assertStatus(201).decode(&brief)
	f.do("POST /api/tokens", `{"user": "app"}`).assertStatus(201, `"expires_at":null`).decode(&lasting)
	app.do("POST /api/tokens", `{"user": "guest"}`).assertStatus(401, "administrator")
	app.do("POST /api/tokens", `{"expires": "1h"}`).assertStatus(400, "expires")
	f.do("POST /api/tokens", `{"user": "nobody"}`).assertStatus(404)

	session := f.withToken(brief.Secret)
	session.do("POST /api/tokens", "").assertStatus(400, "outlast")
	session.do("POST /api/tokens", `{"ttl": "2h"}`).assertStatus(400, "outlast")
	session.do("POST /api/tokens", `{"ttl": "1m"}`).assertStatus(201)
	if list := session.do("GET /api/tokens", "").assertStatus(200, brief.ID, lasting.ID); strings.Contains(list.body, "sett_") {
		t.Errorf("a listing has a secret: %s", list.body)
	}
	session.do("DELETE /api/tokens/"+brief.ID, "").assertStatus(204)

	f = f.restart()
	f.withToken(brief.Secret).do("GET /v1/queues", "").assertStatus(401)
	f.withToken(lasting.Secret).do("GET /v1/queues", "").assertStatus(200)
}

func TestRevokingAccessEndsOpenPollsAndStreams(t *testing.T) {
	for _, change := range [][2]string{
		{"DELETE /api/users/app", ""},
		{"DELETE /api/permissions/%2F/app", ""},
		{"PUT /api/permissions/%2F/app", `{"configure": ".*", "write": ".*", "read": "^other$"}`},
		{"DELETE /api/tokens/ID", ""},
	} {
		f := start(t).withQueue("jobs", nil)
		f.addUser(newFullPermission("app"))
		id, app := f.issueToken("app", 0)
		poll, stream := app.startRequest("POST /v1/queues/jobs/consume?wait=2m", ""), app.openStream("/v1/queues/jobs/stream")
		f.waitForConsumers("jobs", 2)

		f.do(strings.Replace(change[0], "ID", id, 1), change[1]).assertStatus(204)
		f.withTexts("jobs", "too late").assertCounts("jobs", 1, 0, 0)
		poll().assertProblem(403, "forbidden", "app")
		stream.assertEnd("forbidden")
	}
}

func TestRequestWithDelayedBodyFailsAfterTokenRevocation(t *testing.T) {
	f := start(t)
	for line, expected := range map[string]int{"POST /api/tokens": 401, "PUT /api/users/intruder": 400} {
		id, bearer := f.issueToken(access.Guest, 0)
		r := bearer.newRequest(line, "")
		r.ContentLength = -1
		r.Body = io.NopCloser(readerFunc(func(p []byte) (int, error) {
			f.do("DELETE /api/tokens/"+id, "").assertStatus(204)
			return copy(p, "{}"), io.EOF
		}))
		reply := httptest.NewRecorder()
		r.RemoteAddr, r.Host = "127.0.0.1:1", "localhost"
		if f.server.ServeHTTP(reply, r); reply.Code != expected {
			t.Errorf("%s: got %d %s", line, reply.Code, reply.Body)
		}
	}
	f.do("GET /api/tokens", "").assertStatus(200, "[]")
	f.do("GET /api/users/intruder", "").assertStatus(404)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func TestNoSecretIsLoggedOrEchoed(t *testing.T) {
	var log lockedBuffer
	f := start(t, func(c *Config) {
		c.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	var issued token
	f.do("POST /api/tokens", "").assertStatus(201).decode(&issued)
	var answers strings.Builder
	for _, r := range []*response{
		f.do("PUT /api/users/app", `{"password": "hunter2"}`).assertStatus(201),
		f.do("PUT /api/users/app", `{"password": "hunter2", "password_hash": "hunter2"}`).assertStatus(400),
		f.do("PUT /api/users/app", `{"password": ["hunter2"]}`).assertStatus(400),
		f.do("POST /api/definitions", `{"users": [{"name": "b", "password_hash": "hunter2"}]}`).assertStatus(400),
		f.asUser("app", "hunter22").do("GET /api/whoami", "").assertStatus(401),
		f.withToken(issued.Secret+"x").do("GET /api/whoami", "").assertStatus(401),
		f.withToken(issued.Secret).do("DELETE /api/tokens/"+issued.Secret, "").assertStatus(404),
		f.do("GET /api/users", "").assertStatus(200),
		f.do("GET /api/backup", "").assertStatus(200),
	} {
		answers.WriteString(r.body)
	}
	f.stop()
	for _, secret := range []string{"hunter2", issued.Secret} {
		if strings.Contains(log.String()+answers.String(), secret) {
			t.Errorf("%s is in an answer or in the log:\n%s", secret, log.String())
		}
	}
}
