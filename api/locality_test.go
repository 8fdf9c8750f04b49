package api

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGuestIsRejectedThroughProxyWithTheCause(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	_, guestToken := f.issueToken("guest", 0)
	other := f.addUser(newFullPermission("other"))
	for header, cause := range map[string]string{
		"Via": "Via", "x-real-ip": "X-Real-IP", "Forwarded": "Forwarded",
		"X-Forwarded-Proto": "X-Forwarded-*", "x-forwarded-host": "X-Forwarded-*",
	} {
		f.do(browseJobs, "", header, "x").assertProblem(401, "unauthorized", cause)
		guestToken.do(browseJobs, "", header, "x").assertProblem(401, "unauthorized", cause)
		guestToken.do("GET /api/whoami", "", header, "x").assertStatus(401, cause)
		other.do(browseJobs, "", header, "x").assertStatus(200)
	}

	for caller, expected := range map[*fixture]int{f: 401, guestToken: 401, other: 200} {
		r, reply := caller.newRequest(browseJobs, "", "Host", "127.0.0.1:15672"), httptest.NewRecorder()
		r.RemoteAddr, r.ProtoMinor = "127.0.0.1:1234", 0
		f.server.ServeHTTP(reply, r)
		if reply.Code != expected || expected == 401 && !strings.Contains(reply.Body.String(), "HTTP/1.0") {
			t.Errorf("HTTP/1.0: got %d %s, expected %d", reply.Code, reply.Body, expected)
		}
	}
}
