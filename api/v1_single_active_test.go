package api

import (
	"testing"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/field"
)

func TestSingleActiveConsumerQueueLeasesToOnePollAtATime(t *testing.T) {
	f := start(t).withQueue("jobs", field.Table{"x-single-active-consumer": true}).withTexts("jobs", "1", "2", "3", "4")
	first := f.do("POST /v1/queues/jobs/consume?max=2", "").assertTexts("1", "2")
	f.do("POST /v1/queues/jobs/consume?wait=0", "").assertTexts()
	waitForSecond := f.startRequest("POST /v1/queues/jobs/consume?max=2", "")
	f.waitForConsumers("jobs", 1)
	f.do("POST /v1/queues/jobs/ack", first[:1].receipts()).assertStatus(204)
	f.assertCounts("jobs", 2, 1, 0)
	f.do("POST /v1/queues/jobs/extend", first[1:].receipts(`"lease":"1ms"`)).assertStatus(204)

	second := waitForSecond().assertTexts("2", "3")
	f.do("POST /v1/queues/jobs/consume?wait=0", `{"ack":`+second.receiptArray()+`}`).assertTexts("4")
}

func TestSingleActiveConsumerQueueKeepsOrderAfterPermissionLoss(t *testing.T) {
	f := start(t).withQueue("jobs", field.Table{"x-single-active-consumer": true}).withTexts("jobs", "1", "2", "3", "4")
	permission := access.Permission{User: "worker", VHost: "/", Read: "jobs"}
	active := f.addUser(permission).openStream("/v1/queues/jobs/stream?prefetch=2")
	leased := active.next(2).assertTexts("1", "2")
	standby := f.openStream("/v1/queues/jobs/stream")

	f.do("PUT /api/permissions/%2F/worker", `{"configure":"","write":"","read":"^$"}`).assertStatus(204)
	active.assertEnd("forbidden")
	f.assertCounts("jobs", 2, 2, 0)
	f.do("POST /v1/queues/jobs/extend", leased.receipts(`"lease":"1ms"`)).assertStatus(204)
	standby.next(4).assertTexts("1", "2", "3", "4")
}
