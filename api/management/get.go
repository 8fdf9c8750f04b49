package management

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"unicode/utf8"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
)

// A response ends with the message that reaches either of these limits.
const (
	maxPayloads     = 100_000
	maxPayloadBytes = 32 << 20
)

type getRequest struct {
	Count    int64  `json:"count" example:"5" minimum:"1" validate:"required"`
	AckMode  string `json:"ackmode" enums:"ack_requeue_true,ack_requeue_false,reject_requeue_true,reject_requeue_false" validate:"required"`
	Encoding string `json:"encoding" enums:"auto,base64" default:"auto"`
	Truncate int64  `json:"truncate" example:"50000"` // The most bytes to give of each body.
} // @name GetRequest

// parseDisposition validates r, and returns how its AckMode settles the messages.
func (r *getRequest) parseDisposition() (core.Disposition, error) {
	disposition, known := map[string]core.Disposition{
		"ack_requeue_true": core.Released, "ack_requeue_false": core.Acked,
		"reject_requeue_true": core.Failed, "reject_requeue_false": core.Rejected,
	}[r.AckMode]
	switch {
	case !known:
		return 0, httpx.NewBadRequest(`field "ackmode" must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false`)
	case r.Count < 1:
		return 0, httpx.NewBadRequest(`field "count" must be at least 1`)
	case r.Truncate < 0:
		return 0, httpx.NewBadRequest(`field "truncate" must not be negative`)
	case cmp.Or(r.Encoding, "auto") != "auto" && r.Encoding != messagejson.EncodingBase64:
		return 0, httpx.NewBadRequest(`field "encoding" must be auto or base64, not %.40q`, r.Encoding)
	}
	return disposition, nil
}

type payload struct {
	Exchange    string         `json:"exchange" example:"events"`
	RoutingKey  string         `json:"routing_key" example:"order.paid"`
	Redelivered bool           `json:"redelivered" example:"false"`
	Remaining   int64          `json:"message_count" example:"11"` // Ready behind this one.
	Properties  amqpProperties `json:"properties"`
	Bytes       int            `json:"payload_bytes" example:"5"`
	Payload     string         `json:"payload" example:"hello"`
	Encoding    string         `json:"payload_encoding" enums:"string,base64"`
} // @name Payload

func (r *getRequest) newPayload(m message.Message, redelivered bool, remaining int64) payload {
	body := m.Body()
	p := payload{
		Exchange: string(m.Exchange()), RoutingKey: string(m.RoutingKey()), Redelivered: redelivered, Remaining: remaining,
		Properties: newAMQPProperties(props.Decode(m.Properties())), Bytes: len(body),
	}
	if r.Truncate > 0 {
		body = body[:min(int64(len(body)), r.Truncate)]
	}
	if r.Encoding != messagejson.EncodingBase64 && utf8.Valid(body) {
		p.Payload, p.Encoding = string(body), encodingString
	} else {
		p.Payload, p.Encoding = base64.StdEncoding.EncodeToString(body), messagejson.EncodingBase64
	}
	return p
}

// @Summary		Get messages from a queue
// @Description	`ack_requeue_true` puts them back as they were. The modes that do not requeue settle them before
// @Description	the answer is sent, so a worker should use `/v1/queues/{queue}/consume` instead.
// @Tags			messages
// @Param			request	body	getRequest	true	"How many, and what becomes of them"
// @Success		200		{array}	payload		"As many as are ready, up to about 32 MiB"
// @Router			/api/queues/{vhost}/{queue}/get [post]
func getPayloads(req *httpx.Request) error {
	var request getRequest
	client, err := connect(req, &request)
	if err != nil {
		return err
	}
	disposition, err := request.parseDisposition()
	if err != nil {
		return err
	}
	var deliveries []core.Delivery
	var payloads []payload
	for size := 0; int64(len(deliveries)) < min(request.Count, maxPayloads) && size < maxPayloadBytes; {
		d, m, remaining, getErr := client.Get(req.PathParam("queue"), false)
		err = cmp.Or(getErr, req.HTTP.Context().Err())
		if m != nil {
			deliveries, payloads = append(deliveries, d), append(payloads, request.newPayload(m, d.Redelivered(), remaining))
		}
		size += len(m)
		if m == nil || err != nil {
			break
		}
	}
	if err != nil {
		disposition = core.Released
	}
	client.Settle(deliveries, disposition)
	if err := cmp.Or(err, client.Sync()); err != nil {
		return err
	}
	return req.WriteJSON(http.StatusOK, payloads)
}

// @Summary	Purge a queue
// @Tags		messages
// @Success	204	"The ready and the delayed messages are gone"
// @Router		/api/queues/{vhost}/{queue}/contents [delete]
func purgeContents(req *httpx.Request) error {
	client, err := connect(req, nil)
	if err == nil {
		_, err = client.Purge(req.PathParam("queue"))
	}
	return req.WriteChangeResult(false, err)
}
