package core

import (
	"strconv"
	"time"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

const delayHeader = "x-delay"

// getHeaderDelay returns the delay in the x-delay header, or zero.
func getHeaderDelay(headers field.Raw) time.Duration {
	value, _ := headers.Lookup(delayHeader)
	return spec.MillisToDuration(max(parseDelayMillis(value), 0))
}

func parseDelayMillis(value any) int64 {
	if text, ok := value.(string); ok {
		ms, _ := strconv.ParseInt(text, 10, 64) // an invalid number means no delay
		return ms
	}
	if ms, ok := field.Int(value); ok {
		return ms
	}
	return int64(min(spec.ToFloat(value), 1<<62))
}

// receiveDue implements delayIndexOwner by routing the due messages. It negates their x-delay, which tells
// consumers how long they waited, and keeps them from being delayed again.
func (x *exchange) receiveDue(calls *CallBatch, from *delayIndex, due []store.Entry) (acceptedCount int) {
	from.subtractEntries(due)
	for _, e := range due {
		if e.Message == nil {
			x.vhost.broker.log.Error("a delayed message is corrupt and cannot be delivered", "vhost", x.vhost.name, "exchange", x.spec.Name, "count", 1)
			continue
		}
		enqueueReq := enqueueRequest{ttl: spec.NoTTL, confirmed: true}
		enqueueReq.message = rewriteMessage(e.Message, func(_ *message.Envelope, p *props.Properties) {
			p.Headers[delayHeader] = -parseDelayMillis(p.Headers[delayHeader])
		})
		if e.Expires != 0 {
			enqueueReq.ttl = e.Expires.Sub(e.At)
		}
		if x.sendDue(calls, x.vhost.routeFrom(calls, x.spec.Name, enqueueReq.message), &enqueueReq).Unroutable() {
			x.vhost.unroutable.Add(1)
		}
	}
	return len(due)
}

// stopDelayIndexes stops the timers of the delayed exchanges, which would keep a closed broker
// from being garbage collected.
func (v *VHost) stopDelayIndexes() {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, x := range v.exchanges {
		if x.delayIndex != nil {
			x.delayIndex.stop()
		}
	}
}
