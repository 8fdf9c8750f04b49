package api

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

// sendPartial writes the start of a request, and leaves the connection open.
func (f *fixture) sendPartial(line, rest string) *bufio.Reader {
	f.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, line+" HTTP/1.1\r\nHost: localhost\r\nAuthorization: "+f.authorization+"\r\n"+rest)
	require.NoError(f.t, err)
	return bufio.NewReader(conn)
}

func (f *fixture) doPartial(line, rest string) *response {
	f.t.Helper()
	reply, err := http.ReadResponse(f.sendPartial(line, rest), nil)
	require.NoError(f.t, err)
	return f.readResponse(line, f.newRequest(line, ""), reply)
}

func TestBodyOverLimitIsRejectedUnread(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for line, length := range map[string]string{
		"POST /v1/queues/jobs/messages": "16777217", "POST /v1/queues/jobs/rpc": "16777217",
		"POST /v1/publish": "67108865", "POST /v1/queues/jobs/ack": "1048577",
	} {
		f.doPartial(line, "Content-Length: "+length+"\r\n\r\n").assertProblem(413, "too_large", "limit")
	}
}

func TestMessageSizeLimitIsExactInEveryEncoding(t *testing.T) {
	f := startEngine(t, t.TempDir(), core.Config{MaxMessageSize: 4}).withQueue("jobs", nil)
	const line, chunked = "POST /v1/queues/jobs/messages", "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"
	f.do(line, "abcd").assertStatus(201)
	f.do(line, "abcde").assertProblem(413, "too_large", "4 bytes")
	f.doPartial(line, chunked+"2\r\ncd\r\n0\r\n\r\n").assertStatus(201)
	f.doPartial(line, chunked+"3\r\ncde\r\n0\r\n\r\n").assertProblem(413, "too_large", "4 bytes")
	f.doPartial(line, chunked+"broken\r\n").assertProblem(400, "invalid_request", "cannot be read")
	f.do("POST /v1/publish", formatBatch(`{"routing_key":"jobs"}`, `{"body":"abcde"}`)).assertProblem(413, "too_large", "messages.1")
	f.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("abcd", "abcd")
}

func TestCountsAndDepthsHaveLimits(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	publish := func(fields string) *response {
		return f.do("POST /v1/publish", formatBatch(`{"routing_key":"jobs",`+fields+`}`))
	}
	f.do("POST /v1/publish", formatBatch(strings.Repeat(`{"routing_key":"jobs"},`, messagejson.MaxBatchSize)+`{}`)).assertProblem(413, "too_large", "1000 messages")
	publish(`"body":`+nested(10_000)).assertProblem(400, "invalid_request", "depth")
	publish(`"headers":{"a":`+nested(field.MaxDepth)+`}`).assertProblem(400, "invalid_request", "32")
	publish(`"headers":{"a":"`+strings.Repeat("x", core.MaxPropertiesSize)+`"}`).assertProblem(413, "too_large", "headers")
	f.assertCounts("jobs", 0, 0, 0)
	publish(`"body":` + nested(9_990) + `,"headers":{"a":` + nested(field.MaxDepth-1) + `}`).assertStatus(200)
}

func TestOversizeRequestHeadersAreRejected(t *testing.T) {
	f := start(t)
	f.do("GET /healthz", "", "X-Padding", strings.Repeat("x", maxHeaderBytes-1024)).assertStatus(200)
	f.do("GET /nowhere", "", "X-Padding", strings.Repeat("x", maxHeaderBytes+16<<10)).assertStatus(431)
}

func TestJSONBodyHandlesFileEncodings(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	const clean = "{\n\"messages\": [{\"routing_key\": \"jobs\", \"body\": {\n\"a\": 1\n}}]\n}"
	for _, body := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n \t"} {
		f.do("POST /v1/publish", body, "Content-Type", "application/x-www-form-urlencoded").assertStatus(200)
		actual := f.do("POST /v1/queues/jobs/consume?raw=true", "\ufeff\r\n").assertStatus(200)
		if actual.body != "{\n\"a\": 1\n}" {
			t.Errorf("%q published %q", body, actual.body)
		}
		f.do("POST /v1/queues/jobs/ack", "\ufeff{\r\n\"receipts\": [\""+actual.header.Get("Sett-Receipt")+"\"]}\r\n").assertStatus(204)
	}
	for _, utf16 := range []string{"\xff\xfe{\x00}\x00", "\xfe\xff\x00{\x00}", "{\x00}\x00"} {
		f.do("POST /v1/publish", utf16).assertProblem(400, "invalid_request", "UTF-16")
	}
}
