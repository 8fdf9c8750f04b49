package core

import (
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

// checkPublishedAsPermission requires write permission on the exchange that x names in its messages, so that
// a user cannot forge their origin.
func (c *Client) checkPublishedAsPermission(x *exchange) error {
	if !x.rewritesExchange {
		return nil
	}
	return c.checkPermission(access.Write, "exchange", x.publishedAs)
}

func (x *exchange) rewriteExchange(m message.Message) message.Message {
	e := m.Envelope()
	e.Exchange = []byte(x.publishedAs)
	if x.spec.Arguments[spec.KeepDeathHistoryArgument] == true && len(getDeathHistory(props.Decode(e.Properties).Headers)) > 0 {
		e.Flags |= message.FlagDeadLettered
	}
	return e.Encode(m.Body())
}
