package web_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestDiagnosisReportsFullAndRedeliveringQueues(t *testing.T) {
	f := newSignedInFixture(t)
	f.mustRequest("PUT /v1/queues/by-count", `{"arguments": {"x-max-length": 3}}`)
	f.mustRequest("PUT /v1/queues/by-size", `{"arguments": {"x-max-length-bytes": 7, "x-max-length": 100}}`)
	f.mustRequest("PUT /v1/queues/by-policy", "")
	f.mustRequest("PUT /api/policies/%2F/cap", `{"pattern": "policy", "definition": {"max-length-bytes": 6}}`)
	f.mustRequest("PUT /v1/queues/within-limit", `{"arguments": {"x-max-length-bytes": 8, "x-max-length": 4}}`)
	for _, queue := range []string{"by-count", "by-size", "by-policy", "within-limit"} {
		f.publishMessages(queue, 3) // 2 bytes each
	}
	f.openView("#/queues", "Queues")
	f.assertTexts("td.state", "Full", "Full", "Full", "No consumers")

	f.mustRequest("PUT /v1/queues/poisoned", "")
	f.publishMessages("poisoned", 1)
	deliveries := f.startConsumer("poisoned", 1)
	f.waitUntil(func() bool {
		require.NoError(t, testutil.Receive(t, deliveries).Reject(true))
		return evalJS[bool](f, `() => /poisoned\s+Redelivering/.test(document.body.innerText)`)
	}, "the queue to show as redelivering")
}

func TestOverviewListsUnhealthyQueueAmongLargerQueues(t *testing.T) {
	f := newSignedInFixture(t)
	f.mustRequest("PUT /v1/queues/small", `{"arguments": {"x-max-length": 1}}`)
	f.publishMessages("small", 1)
	var queues, bindings []string
	for i := range 100 {
		queues = append(queues, fmt.Sprintf(`{"name": "q%d", "durable": false}`, i))
		bindings = append(bindings, fmt.Sprintf(`{"source": "amq.fanout", "destination": "q%d"}`, i))
	}
	f.mustRequest("POST /api/definitions/%2F", fmt.Sprintf(`{"queues": [%s], "bindings": [%s]}`, strings.Join(queues, ","), strings.Join(bindings, ",")))
	for range 2 {
		f.mustRequest("POST /v1/exchanges/amq.fanout/messages", "to all")
	}
	f.assertVisible(".panel", "of at least 101")
	f.assertVisible("tbody tr:first-child", "small", "Full")
}

// These states need a minute of samples, so the test overwrites the samples of a real queue.
func TestDiagnosisDistinguishesSlowFromStalledConsumers(t *testing.T) {
	f := newSignedInFixture(t)
	f.mustRequest("PUT /v1/queues/jobs", "")
	type counters struct{ Unacked, Delivered int }
	for name, c := range map[string]struct {
		Earlier, Now                         counters
		Ready, Oldest, SampleAge             int
		PublishRate, DeliverRate, GrowthRate float64
		expected                             string
	}{
		"blocked at the prefetch limit":   {Earlier: counters{5, 9}, Now: counters{5, 9}, Ready: 3, Oldest: 10, expected: "Stalled"},
		"blocked with unlimited prefetch": {Earlier: counters{5, 9}, Now: counters{65, 69}, PublishRate: 1, DeliverRate: 1, expected: "Stalled"},
		"no deliveries":                   {Ready: 3, Oldest: 60, expected: "Stalled"},
		"30 s per message":                {Earlier: counters{1, 9}, Now: counters{1, 11}, Ready: 3, Oldest: 90, expected: "Behind"},
		"processing the first message":    {Now: counters{1, 1}, Ready: 3, Oldest: 90, expected: "Behind"},
		"only 30 s of samples":            {SampleAge: 30, Earlier: counters{1, 1}, Now: counters{1, 1}, Ready: 3, Oldest: 90, expected: "Behind"},
		"one long job":                    {Earlier: counters{1, 9}, Now: counters{1, 9}, expected: "Idle"},
		"a growing backlog":               {Now: counters{1, 600}, Ready: 200, Oldest: 10, PublishRate: 20, DeliverRate: 10, GrowthRate: 10, expected: "Behind"},
		"an old backlog":                  {Now: counters{1, 600}, Ready: 600, Oldest: 60, PublishRate: 10, DeliverRate: 10, expected: "Behind"},
		"a steady backlog":                {Now: counters{1, 600}, Ready: 200, Oldest: 20, PublishRate: 10, DeliverRate: 10, expected: "Flowing"},
	} {
		actual := evalJS[string](f, `async (c, sampleAge) => {
			const [{ getJSON }, { diagnoseQueue, diagnosisSampleParams }] = await Promise.all([import('/assets/api/client.js'), import('/assets/queues/diagnosis.js')]);
			const [q] = await getJSON('api/queues', diagnosisSampleParams);
			const stats = q.message_stats;
			for (const [details, field] of [[q.messages_unacknowledged_details, 'Unacked'], [stats.deliver_get_details, 'Delivered']]) {
				details.samples[0].sample = c.Now[field];
				details.samples[1] = { sample: c.Earlier[field], timestamp: details.samples[0].timestamp - sampleAge * 1000 };
			}
			Object.assign(q, { consumers: 1, messages_ready: c.Ready, messages_unacknowledged: c.Now.Unacked, oldest_message_age: c.Oldest });
			stats.deliver_get = c.Now.Delivered;
			[stats.publish_details.rate, stats.deliver_get_details.rate, q.messages_ready_details.rate] = [c.PublishRate, c.DeliverRate, c.GrowthRate];
			return diagnoseQueue(q).label;
		}`, c, cmp.Or(c.SampleAge, 60))
		require.Equal(t, c.expected, actual, name)
	}
}
