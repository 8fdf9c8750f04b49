package web_test

import (
	"strings"
	"testing"
)

func TestWatchReportsGap(t *testing.T) {
	f := newSignedInFixture(t)
	f.openView("#/exchanges/amq.fanout?tab=watch", "amq.fanout")
	f.pressControl("Start watching")
	f.assertVisible(".watch", "0 seen")

	// A watcher has a prefetch of 100. With ttl 0, the messages beyond it expire immediately.
	burst := strings.Repeat(`{"exchange": "amq.fanout", "ttl": 0},`, 999) + `{"exchange": "amq.fanout", "routing_key": "last"}`
	f.mustRequest("POST /v1/publish?mandatory=false", `{"messages": [`+burst+`]}`)
	f.assertVisible(".message", "last")
	f.assertVisible("main", "messages not shown")
}
