package api

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/internal/httpx"
)

func TestPublishPrefersEditsToExactFields(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	channel := f.amqpChannel()
	require.NoError(t, channel.Publish("", "jobs", false, false, amqp.Publishing{
		ContentType: httpx.JSONType, Body: []byte("{\"n\": 1}\n"), Headers: amqp.Table{"kept": int16(5), "edited": int16(6), "removed": int16(7)},
	}))
	taken := f.do("POST /v1/queues/jobs/consume", "").assertStatus(200, `"body":{"n": 1},"exact_body":`, `"exact_headers":`)
	f.do("POST /v1/publish", strings.NewReplacer(`"n": 1`, `"n":2`, `"edited":6`, `"edited":8`, `,"removed":7`, "").Replace(taken.body)).assertStatus(200)
	d, _, err := channel.Get("jobs", true)
	require.NoError(t, err)
	if string(d.Body) != `{"n":2}` || len(d.Headers) != 2 || d.Headers["kept"] != int16(5) || d.Headers["edited"] != int64(8) {
		t.Errorf("got the body %q and the headers %#v", d.Body, d.Headers)
	}
}

func TestPublishRejectsInvalidExactFields(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	for fields, cause := range map[string]string{
		`"exact_body":"MQ=="`:        `needs "body"`,
		`"body":1,"exact_body":"?"`:  `"exact_body": it is not padded base64`,
		`"exact_headers":"?"`:        `"exact_headers": it is not padded base64`,
		`"exact_headers":"AWFJAA=="`: `"exact_headers": field "a"`,
	} {
		f.do("POST /v1/publish", formatBatch(`{"routing_key":"jobs",`+fields+`}`)).assertProblem(400, "invalid_request", cause)
	}
}
