package api

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/settmq/sett/api/internal/httpx"
)

// A replay sends a request straight to the handler again and again, so that neither net/http nor
// a client is measured.
type replay struct {
	bytes.Buffer
	f       *fixture
	request *http.Request
	body    bytes.Reader
	header  http.Header
	status  int
}

func (f *fixture) replay(line string) *replay {
	r := &replay{f: f, request: f.newRequest(line, "", "Host", "localhost", "Content-Type", httpx.JSONType), header: http.Header{}}
	r.request.RemoteAddr, r.request.Body = "127.0.0.1:1", io.NopCloser(&r.body)
	return r
}

func (r *replay) Header() http.Header    { return r.header }
func (r *replay) WriteHeader(status int) { r.status = status }

func (r *replay) send(body []byte) []byte {
	r.Reset()
	clear(r.header)
	r.body.Reset(body)
	r.request.ContentLength = int64(len(body))
	if r.f.server.ServeHTTP(r, r.request); r.status >= 300 {
		r.f.t.Fatalf("got %d %s", r.status, r.Bytes())
	}
	return r.Bytes()
}

func benchmarkBatch() []byte {
	one := `{"routing_key":"jobs","body":"` + strings.Repeat("x", 256) + `"}`
	return []byte(formatBatch(strings.Repeat(one+",", 99) + one))
}

func (f *fixture) benchmarkPublishers(b *testing.B, perCore int, line string, body []byte) {
	b.ReportAllocs()
	b.SetParallelism(perCore)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for r := f.replay(line); pb.Next(); {
			r.send(body)
		}
	})
}

func BenchmarkPublishRaw(b *testing.B) {
	start(b).withQueue("jobs", nil).benchmarkPublishers(b, 32, "POST /v1/queues/jobs/messages", bytes.Repeat([]byte("x"), 256))
}

func BenchmarkPublishBatchOf100(b *testing.B) {
	start(b).withQueue("jobs", nil).benchmarkPublishers(b, 4, "POST /v1/publish", benchmarkBatch())
}

func BenchmarkConsumeAndAck100(b *testing.B) {
	f := start(b).withQueue("jobs", nil)
	for publish, batch := f.replay("POST /v1/publish"), benchmarkBatch(); f.getCounts("jobs").Ready < 100*int64(b.N); {
		publish.send(batch)
	}
	b.ReportAllocs()
	b.SetParallelism(4)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		var ack []byte
		for r := f.replay("POST /v1/queues/jobs/consume?max=100&wait=0"); pb.Next(); {
			reply := r.send(ack)
			ack = append(ack[:0], `{"ack":[`...)
			for _, rest := range bytes.Split(reply, []byte(`"receipt":`))[1:] {
				ack = append(ack, rest[:bytes.IndexByte(rest, ',')+1]...)
			}
			ack = append(ack[:len(ack)-1], "]}"...)
		}
	})
}
