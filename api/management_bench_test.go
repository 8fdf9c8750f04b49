package api

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/spec"
)

// buildDefinitions returns the definitions of so many queues, with ten topic bindings each.
func buildDefinitions(b *testing.B, count int) string {
	var file definitions.File
	for i := range count {
		name := fmt.Sprint("queue-", i)
		file.Queues = append(file.Queues, definitions.QueueOf("/", spec.Queue{Name: name, Durable: true}))
		for j := range 10 {
			binding := spec.Binding{Source: "amq.topic", Destination: name, RoutingKey: fmt.Sprintf("%d.%d.#", j, i)}
			file.Bindings = append(file.Bindings, definitions.BindingOf("/", binding))
		}
	}
	text, err := httpx.Marshal(file)
	require.NoError(b, err)
	return string(text)
}

// doWithoutValidation is do without the check against the OpenAPI document, which would be most of the time.
func (f *fixture) doWithoutValidation(line, body string) {
	reply, err := f.client.Do(f.newRequest(line, body))
	require.NoError(f.t, err)
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.StatusCode >= 300 {
		f.t.Fatalf("%s: got %d and %v", line, reply.StatusCode, err)
	}
}

func BenchmarkManagement(b *testing.B) {
	for _, count := range []int{2_500, 10_000} {
		file := buildDefinitions(b, count)
		b.Run(fmt.Sprint(count, "/import"), func(b *testing.B) {
			for b.Loop() {
				f := start(b)
				f.doWithoutValidation("POST /api/definitions", file)
				b.StopTimer()
				f.stop()
				b.StartTimer()
			}
		})
		f := start(b)
		f.doWithoutValidation("POST /api/definitions", file)
		for _, read := range [][2]string{
			{"list", "/api/queues"}, {"page", "/api/queues?page=1&sort=messages"}, {"export", "/api/definitions"}, {"metrics", "/metrics"},
		} {
			b.Run(fmt.Sprint(count, "/", read[0]), func(b *testing.B) {
				for b.Loop() {
					f.doWithoutValidation("GET "+read[1], "")
				}
			})
		}
		f.stop()
	}
}
