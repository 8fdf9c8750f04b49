package api

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

func TestOverviewSummarizesVisibleResources(t *testing.T) {
	f := start(t, withListeners).withQueue("a", nil).withQueue("b", nil).withBinding("amq.fanout", "", "a").withBinding("amq.fanout", "", "b")
	f.do("POST /v1/exchanges/amq.fanout/messages", "twice").assertStatus(201)
	f.do("POST /v1/exchanges/amq.topic/messages", "lost").assertStatus(422)
	f.do("POST /v1/queues/a/consume", "").assertStatus(200)

	var o monitor.Overview
	f.do("GET /api/overview?lengths_age=60&lengths_incr=5", "").assertStatus(200, `"product_version":"1.2.3"`, `"ip_address":"::1","port":15671,"tls":true`).decode(&o)
	if o.Objects.Queues != 2 || o.Depth.Ready != 1 || o.Depth.Unacknowledged != 1 || o.Stats.Publish != 2 || o.Stats.Unroutable != 1 ||
		o.Stats.PublishDetails.Rate <= 0 || len(o.Depth.ReadyDetails.Samples) == 0 || o.Churn.QueuesCreated != 2 {
		t.Errorf("got %+v", o)
	}
	f.do("GET /api/exchanges/%2F/amq.fanout", "").assertStatus(200, `"publish_in":1,`, `"publish_out":2,`)
	f.do("GET /api/overview?lengths_age=long", "").assertStatus(400, "lengths_age")

	f.addUser(access.Permission{User: "outsider"}, access.Management).do("GET /api/overview", "").
		assertStatus(200, `"listeners":[]`, `"queues":0`, `"messages":0`, `"publish":0`, `"queue_created":0`)
	f.addUser(access.Permission{User: "watcher"}, access.Monitoring).do("GET /api/overview", "").assertStatus(200, `"queues":2`)
}

func TestChurnCountsEveryChannelClose(t *testing.T) {
	f := start(t)
	conn, err := amqp.Dial(f.amqpURL())
	require.NoError(t, err)
	var channels [3]*amqp.Channel
	for i := range channels {
		channels[i], err = conn.Channel()
		require.NoError(t, err)
	}
	require.NoError(t, channels[0].Close())
	if _, err := channels[1].QueueDeclarePassive("missing", false, false, false, false, nil); err == nil {
		t.Fatal("the broker left the channel open")
	}
	require.NoError(t, conn.Close())
	testutil.WaitUntil(t, "the connection has gone", func() bool { return f.broker.Churn().ConnectionsClosed == 1 })
	f.do("GET /api/overview", "").assertStatus(200, `"channel_created":3,`, `"channel_closed":3,`)
}

func TestQueuesAreFilteredSortedAndPaged(t *testing.T) {
	f := start(t).withQueue("job-1", nil).withQueue("job-2", nil).withQueue("Job-3", nil).withQueue("mail", nil).withTexts("job-2", "a")
	f.do("GET /api/queues/%2F?page=1&page_size=2&use_regex=true&name=^job&sort=messages&sort_reverse=true&columns=name,message_stats.publish", "").
		assertStatus(200, `{"items":[{"message_stats":{"publish":1},"name":"job-2"},{"message_stats":{"publish":0},"name":"job-1"}],`+
			`"page":1,"page_size":2,"page_count":2,"item_count":2,"filtered_count":3,"total_count":4}`)
	f.do("GET /api/queues?page=1", "").assertStatus(200, `"item_count":4`)
	f.do("GET /api/queues?page=2", "").assertStatus(400, "out of range")
}

func TestConnectionsAreDescribedAndClosed(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a")
	channel := f.amqpChannel()
	require.NoError(t, channel.Qos(7, 0, false))
	deliveries, err := channel.Consume("jobs", "worker", false, false, false, false, nil)
	require.NoError(t, err)
	<-deliveries
	_, err = channel.QueueDeclare("mine", false, false, true, false, nil)
	require.NoError(t, err)

	var connections []monitor.Connection
	f.do("GET /api/connections", "").assertStatus(200).decode(&connections)
	c := connections[0]
	if len(connections) != 1 || c.User != "guest" || c.Channels != 1 || c.PeerHost != "127.0.0.1" || c.PeerPort == 0 || c.Received == 0 {
		t.Fatalf("got %+v", connections)
	}
	at := "/api/connections/" + url.PathEscape(c.Name)
	f.do("GET "+at+"/channels", "").assertStatus(200, `"prefetch_count":7`, `"consumer_count":1,"messages_unacknowledged":1`)
	f.do("GET /api/channels/"+url.PathEscape(c.Name+" (1)"), "").assertStatus(200, `"consumer_details":[{"consumer_tag":"worker"`)
	f.do("GET /api/consumers/%2F", "").assertStatus(200, `"queue":{"name":"jobs","vhost":"/"}`, `"ack_required":true,"prefetch_count":7`)
	f.do("GET /api/queues/%2F/mine", "").assertStatus(200, `"exclusive":true,"owner_pid_details":{"name":"`+c.Name)

	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	f.do("DELETE "+at, "", "X-Reason", "maintenance "+strings.Repeat("é", 300)).assertStatus(204)
	if why := <-closed; why == nil || why.Code != amqp.ConnectionForced || !strings.Contains(why.Reason, "maintenance") {
		t.Errorf("the client was told %v", why)
	}
	f.waitForReady("jobs", 1)

	f.addUser(newFullPermission("root"), "administrator")
	f.do("PUT /api/users/guest", `{"tags": "management"}`).assertStatus(204) // enough for one's own
	closed = f.amqpChannel().NotifyClose(make(chan *amqp.Error, 1))
	f.do("DELETE /api/connections/username/guest", "").assertStatus(204)
	if <-closed == nil {
		t.Error("the client was given no reason")
	}
	testutil.WaitUntil(t, "the connections are gone", func() bool { return f.do("GET /api/connections", "").body == "[]\n" })
}

func TestHealthChecksFailForTheirCause(t *testing.T) {
	f := start(t, withListeners)
	for _, check := range []string{"alarms", "is-in-service", "port-listener/5672", "protocol-listener/amqp,https"} {
		f.do("GET /api/health/checks/"+check, "").assertStatus(200, `"status":"ok"`)
	}
	f.do("GET /api/health/checks/port-listener/1", "").assertStatus(503, `"status":"failed"`, "port 1")
	f.do("GET /api/health/checks/protocol-listener/amqps", "").assertStatus(503, "amqps")
	f.do("GET /api/aliveness-test/%2F", "").assertStatus(200, `{"status":"ok"}`)
	f.do("GET /api/queues", "").assertStatus(200, "[]")
	f.broker.Drain()
	f.do("GET /api/health/checks/is-in-service", "").assertStatus(503, "shutting down")
}

func TestAlarmIsReportedByEveryEndpoint(t *testing.T) {
	f := startEngine(t, t.TempDir(), core.Config{MemoryLimit: 1})
	testutil.WaitUntil(t, "the alarm is raised", func() bool { return f.broker.Alarm() != nil })
	f.do("GET /api/health/checks/alarms", "").assertStatus(503, `"resource":"memory"`)
	f.do("GET /api/aliveness-test/%2F", "").assertStatus(503, "low on memory")
	f.do("GET /api/overview", "").assertStatus(200, `"resource":"memory"`)
	f.do("GET /api/nodes", "").assertStatus(200, `"mem_limit":1,"mem_alarm":true`, `"disk_free_alarm":false`)
	f.do("GET /metrics", "").assertStatus(200, `sett_alarm{resource="memory"} 1`, `sett_alarm{resource="disk"} 0`)
}

func TestMetricsEscapeLabelValues(t *testing.T) {
	const name = "a\"} 9\nsett_forged{x=\"\\ <é>"
	f := start(t).withQueue(name, nil)
	f.do("POST /v1/queues/"+url.PathEscape(name)+"/messages", "four").assertStatus(201)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(f.do("GET /metrics", "").assertStatus(200).body))
	require.NoError(t, err)
	for family, expected := range map[string]float64{
		"sett_queue_messages_ready": 1, "sett_queue_message_bytes": 4, "sett_queue_published_total": 1, "sett_queue_acked_total": 0,
	} {
		m := families[family].GetMetric()[0]
		if actual := m.GetGauge().GetValue() + m.GetCounter().GetValue(); actual != expected || m.GetLabel()[0].GetValue() != name {
			t.Errorf("%s is %v, expected %v", family, m, expected)
		}
	}
	if families["sett_forged"] != nil || families["sett_commit_duration_seconds"].GetMetric()[0].GetHistogram().GetSampleCount() == 0 {
		t.Errorf("got %v", families)
	}
}

func TestProfilesOmitTheCommandLine(t *testing.T) {
	f := start(t)
	f.do("GET /debug/pprof/", "").assertStatus(200, "goroutine")
	f.do("GET /debug/pprof/goroutine?debug=1", "").assertStatus(200, "serveProfile")
	f.do("GET /debug/pprof/cmdline", "").assertProblem(404, "not_found", "cmdline")
}

func TestBackupRestoresWhatWasThere(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b")
	f.addUser(newFullPermission("app"))
	backup := f.do("GET /api/backup", "").assertStatus(200).body
	f.withTexts("jobs", "later")

	dir := filepath.Join(t.TempDir(), "restored")
	require.NoError(t, storage.Restore(dir, strings.NewReader(backup)))
	startIn(t, dir).asUser("app", "app").do("GET /v1/queues/jobs/messages", "").assertTexts("a", "b")
}

type failingStore struct{ Store }

func (failingStore) Backup(w io.Writer) error {
	_, _ = w.Write(make([]byte, 1<<20))
	return errors.New("the disk broke")
}

func TestBackupFailureAbortsResponse(t *testing.T) {
	f := start(t, func(c *Config) { c.Store = failingStore{c.Store} })
	reply, err := f.client.Do(f.newRequest("GET /api/backup", ""))
	require.NoError(t, err)
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); reply.StatusCode != http.StatusOK || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d and %v", reply.StatusCode, err)
	}
}
