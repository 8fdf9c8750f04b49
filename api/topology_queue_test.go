package api

import (
	"testing"

	"github.com/settmq/sett/core/field"
)

func TestGetQueueReportsDeliveryLimit(t *testing.T) {
	f := start(t).withQueue("limited", field.Table{"x-delivery-limit": 3}).withQueue("plain", nil)
	f.do("GET /api/queues/%2F/limited", "").assertStatus(200, `"delivery_limit":3,`)
	f.do("GET /api/queues/%2F/plain", "").assertStatus(200, `"delivery_limit":"unlimited"`)
}
