package monitor

import (
	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
)

// An Exchange is an exchange with its counts.
type Exchange struct {
	definitions.Exchange
	Policy    string       `json:"policy,omitempty" example:"unrouted"`
	Alternate *string      `json:"alternate_exchange,omitzero" example:"unrouted"` // From its arguments or its policy.
	Delayed   int64        `json:"messages_delayed,omitzero" example:"0"`          // Held by a delayed exchange.
	Stats     ExchangeFlow `json:"message_stats"`
} // @name Exchange

// ExchangeFlow counts the messages published to an exchange, and the copies that reached queues.
type ExchangeFlow struct {
	In         int64           `json:"publish_in" example:"250"`
	InDetails  history.Details `json:"publish_in_details"`
	Out        int64           `json:"publish_out" example:"500"`
	OutDetails history.Details `json:"publish_out_details"`
} // @name ExchangeFlow

func newExchangeSample(x core.ExchangeInfo) (seriesKey, history.Values) {
	return seriesKey{kind: "exchange", vhost: x.VHost, name: x.Name}, history.Values{published: x.In, delivered: x.Out}
}

// Exchange describes an exchange.
func (v View) Exchange(info core.ExchangeInfo) Exchange {
	x := Exchange{
		Exchange: definitions.ExchangeOf(info.VHost, info.Exchange),
		Policy:   info.Policy, Alternate: info.Alternate, Delayed: info.Delayed,
	}
	r := v.read(newExchangeSample(info))
	x.Stats.In, x.Stats.InDetails = r.Counter(published)
	x.Stats.Out, x.Stats.OutDetails = r.Counter(delivered)
	return x
}
