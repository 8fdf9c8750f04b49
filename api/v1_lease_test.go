package api

import (
	"slices"
	"testing"
	"time"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/internal/testutil"
)

func (r *response) assertLeasesLost(receipts ...string) {
	r.t.Helper()
	if actual := r.assertProblem(409, "lease_lost", "leases").Receipts; !slices.Equal(actual, receipts) {
		r.t.Errorf("%s: lost %q, expected %q", r.line, actual, receipts)
	}
}

func TestAckIsIdempotent(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b")
	a := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	f.do("POST /v1/queues/jobs/ack", append(a, a...).receipts()).assertStatus(204)
	f.do("POST /v1/queues/jobs/ack", a.receipts()).assertStatus(204)
	f.do("POST /v1/queues/jobs/nack", a.receipts()).assertLeasesLost(a[0].Receipt)
	f.restart().do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("b")
}

func TestLeaseExpiryRequeuesAtOriginalPosition(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b")
	first := f.do("POST /v1/queues/jobs/consume?lease=1ms", "").assertTexts("a")
	f.waitForReady("jobs", 2)
	second := f.do("POST /v1/queues/jobs/consume?max=2", "").assertTexts("a", "b")
	if a, b := second[0], second[1]; !a.Redelivered || a.Attempt != 2 || b.Redelivered || b.Attempt != 1 {
		t.Errorf("got %+v, expected the second attempt of a and the first of b", second)
	}

	f.do("POST /v1/queues/jobs/ack", append(first, second[1]).receipts()).assertLeasesLost(first[0].Receipt)
	f.assertCounts("jobs", 0, 1, 0)
	f.do("POST /v1/queues/jobs/ack", second.receipts()).assertStatus(204)
	f.do("POST /v1/queues/jobs/ack", first.receipts()).assertLeasesLost(first[0].Receipt)
}

func TestNackUnseenRequeuesMessageUnchanged(t *testing.T) {
	strict := field.Table{"x-delivery-limit": int64(0), "x-delayed-retry-type": "all", "x-delayed-retry-min": int64(3_600_000)}
	f := start(t).withQueue("jobs", strict).withTexts("jobs", "a", "b", "c")
	taken := f.do("POST /v1/queues/jobs/consume?max=2", "").assertTexts("a", "b")
	f.do("POST /v1/queues/jobs/nack", taken.receipts(`"unseen":true`, `"requeue":false`)).assertProblem(400, "invalid_request", "unseen")
	f.do("POST /v1/queues/jobs/nack", taken.receipts(`"unseen":true`)).assertStatus(204)
	f.do("POST /v1/queues/jobs/ack", taken[:1].receipts()).assertLeasesLost(taken[0].Receipt)
	if a := f.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("a", "b", "c")[0]; a.Redelivered || a.Attempt != 1 {
		t.Errorf("got %+v, expected a first attempt", a)
	}
}

func TestExpiredLeaseAcceptsOnlyAck(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b")
	late := f.do("POST /v1/queues/jobs/consume?lease=1ms", "").assertTexts("a")
	f.waitForReady("jobs", 2)
	f.do("POST /v1/queues/jobs/nack", late.receipts()).assertLeasesLost(late[0].Receipt)
	f.do("POST /v1/queues/jobs/extend", late.receipts()).assertLeasesLost(late[0].Receipt)
	f.do("POST /v1/queues/jobs/ack", late.receipts()).assertStatus(204)
	f.do("POST /v1/queues/jobs/consume?max=9", "").assertTexts("b")
}

func TestLateAckOfAPurgedMessageSettlesNoOther(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a")
	late := f.do("POST /v1/queues/jobs/consume?lease=1ms", "").assertTexts("a")
	f.waitForReady("jobs", 1)
	f.do("DELETE /v1/queues/jobs/messages", "").assertStatus(200, `"purged":1`)
	f.withTexts("jobs", "b").do("POST /v1/queues/jobs/ack", late.receipts()).assertLeasesLost(late[0].Receipt)
	f.assertCounts("jobs", 1, 0, 0)
}

func TestReceiptNeverSettlesAnotherMessage(t *testing.T) {
	for name, replace := range map[string]func(*fixture) (*fixture, string){
		"another queue": func(f *fixture) (*fixture, string) { return f.withQueue("other", nil).withTexts("other", "a"), "other" },
		"a restart":     func(f *fixture) (*fixture, string) { return f.restart(), "jobs" },
		"a new queue": func(f *fixture) (*fixture, string) {
			f.do("DELETE /v1/queues/jobs", "").assertStatus(204)
			return f.withQueue("jobs", nil).withTexts("jobs", "a"), "jobs"
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t).withQueue("jobs", nil).withTexts("jobs", "a")
			old := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
			f, queue := replace(f)
			f.do("POST /v1/queues/"+queue+"/ack", old.receipts()).assertLeasesLost(old[0].Receipt)
			f.do("POST /v1/queues/"+queue+"/consume", "").assertStatus(200, `"attempt":1`)
			for _, call := range []string{"/ack", "/nack", "/extend"} {
				f.do("POST /v1/queues/"+queue+call, old.receipts()).assertLeasesLost(old[0].Receipt)
			}
			f.assertCounts(queue, 0, 1, 0)
		})
	}
}

func TestExtendCountsFromNow(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b")
	held := f.do("POST /v1/queues/jobs/consume?max=2&lease=1h", "").assertTexts("a", "b")
	f.do("POST /v1/queues/jobs/extend", held[:1].receipts(`"lease":"12h"`)).assertStatus(204)
	f.do("POST /v1/queues/jobs/extend", held[1:].receipts(`"lease":0.001`)).assertStatus(204)
	f.do("POST /v1/queues/jobs/consume?max=2", "").assertTexts("b")
}

func TestNackRequeuesAndAttemptSurvivesRestart(t *testing.T) {
	f := start(t).withQueue("jobs", nil).withTexts("jobs", "a", "b")
	a := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	f.do("POST /v1/queues/jobs/nack", a.receipts()).assertStatus(204)
	f.do("POST /v1/queues/jobs/ack", a.receipts()).assertLeasesLost(a[0].Receipt)
	f = f.restart()
	a = f.do("POST /v1/queues/jobs/consume", "").assertStatus(200, `"redelivered":true,"attempt":2`).assertTexts("a")

	f.do("POST /v1/queues/jobs/nack", a.receipts(`"delay":"20ms"`)).assertStatus(204)
	f.waitForReady("jobs", 2)
	f.do("POST /v1/queues/jobs/consume?max=2", "").assertStatus(200, `"attempt":3`).assertTexts("b", "a")
}

func TestNackDeadLettersOnlyWhereThatLosesNothing(t *testing.T) {
	f := start(t).withQueue("dead", nil).withQueue("jobs", newDeadLetterArguments("dead")).withTexts("jobs", "a")
	a := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	f.do("POST /v1/queues/jobs/nack", a.receipts(`"requeue":false`)).assertStatus(204)
	f = f.restart()
	f.assertCounts("jobs", 0, 0, 0)

	a = f.do("POST /v1/queues/dead/consume", "").assertStatus(200, `"reason":"rejected"`).assertTexts("a")
	f.do("POST /v1/queues/dead/nack", a.receipts(`"requeue":false`)).assertProblem(409, "conflict", "no dead-letter exchange")
	f.do("POST /v1/queues/dead/ack", a.receipts()).assertStatus(204)
}

func TestBackoffAppliesToRequeuesOfConfiguredType(t *testing.T) {
	f := start(t)
	for kind, delayed := range map[string][2]int64{"disabled": {0, 0}, "returned": {1, 0}, "failed": {0, 1}, "all": {1, 1}} {
		queue := "/v1/queues/" + kind
		f.withQueue(kind, field.Table{"x-delayed-retry-type": kind, "x-delayed-retry-min": time.Hour.Milliseconds()}).withTexts(kind, "a", "b", "c")
		held := f.do("POST "+queue+"/consume?max=3", "").assertTexts("a", "b", "c")
		f.do("POST "+queue+"/nack", held[:1].receipts()).assertStatus(204)
		f.assertCounts(kind, 1-delayed[0], 2, delayed[0])
		f.do("POST "+queue+"/nack", held[1:2].receipts(`"delay":0`)).assertStatus(204)
		f.do("POST "+queue+"/extend", held[2:].receipts(`"lease":"1ms"`)).assertStatus(204)
		testutil.WaitUntil(t, "the lease runs out", func() bool { return f.getCounts(kind).Unacknowledged == 0 })
		f.assertCounts(kind, 3-delayed[0]-delayed[1], 0, delayed[0]+delayed[1])

		f.do("POST "+queue+"/ack", held[2:].receipts()).assertStatus(204)
		f.assertCounts(kind, 2-delayed[0], 0, delayed[0])
	}
	f.restart().assertCounts("returned", 1, 0, 1)
}

func TestDeliveryLimitDeadLettersMessage(t *testing.T) {
	arguments := newDeadLetterArguments("dead")
	arguments["x-delivery-limit"], arguments["x-delayed-retry-type"], arguments["x-delayed-retry-min"] = 2, "all", 5
	f := start(t).withQueue("dead", nil).withQueue("jobs", arguments).withTexts("jobs", "poison")
	f.do("POST /v1/queues/jobs/consume?lease=1ms", "").assertStatus(200, `"attempt":1`)
	held := f.do("POST /v1/queues/jobs/consume", "").assertStatus(200, `"attempt":2`).messageObjects()
	f.do("POST /v1/queues/jobs/nack", held.receipts()).assertStatus(204)
	f.do("POST /v1/queues/jobs/consume?lease=1ms", "").assertStatus(200, `"attempt":3`)
	f.do("POST /v1/queues/dead/consume", "").assertStatus(200, `"reason":"delivery_limit"`, `"attempt":1`).assertTexts("poison")
	f.assertCounts("jobs", 0, 0, 0)
}

func TestSettleWithInvalidRequestChangesNothing(t *testing.T) {
	f := start(t).withQueue("jobs", newDeadLetterArguments("failed")).withTexts("jobs", "a")
	a := f.do("POST /v1/queues/jobs/consume", "").assertTexts("a")
	for _, c := range [][3]string{
		{"ack", ``, `"receipts" is missing`},
		{"ack", `{"receipts":"` + a[0].Receipt + `"}`, `"receipts" must be an array`},
		{"ack", `{"receipts":[1]}`, `"receipts.0" must be a string`},
		{"ack", a.receipts(`"requeue":true`), `unknown field "requeue"`},
		{"nack", a.receipts(`"delay":"soon"`), `"delay"`},
		{"nack", a.receipts(`"delay":1`, `"requeue":false`), `"delay"`},
		{"extend", a.receipts(`"lease":"13h"`), `"lease"`},
		{"extend", a.receipts(`"lease":0`), `"lease"`},
	} {
		f.do("POST /v1/queues/jobs/"+c[0], c[1]).assertProblem(400, "invalid_request", c[2])
	}
	f.do("POST /v1/queues/gone/ack", a.receipts()).assertProblem(404, "not_found", "gone")
	f.do("POST /v1/queues/jobs/ack", `{"receipts":[]}`).assertStatus(204)
	f.assertCounts("jobs", 0, 1, 0)
}
