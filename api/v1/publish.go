package v1

import (
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/internal/publisher"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
)

// @Summary		Publish the request body to a queue
// @Description	The body is stored byte for byte, with its `Content-Type`. Each `header.NAME=` parameter adds a header.
// @Tags			messages
// @Param			queue	path		string	true	"The queue"	example(jobs)
// @Success		201		{object}	publisher.Result	"The message is safe"
// @Success		200		{object}	publisher.Result	"The idempotency key had been seen"
// @Failure		422		"The idempotency key was used with a different body (`idempotency_conflict`)"
// @Failure		429		"The queue is full"
// @x-raw-message	"publish"
// @Router			/v1/queues/{queue}/messages [post]
func publishToQueue(req *httpx.Request) error { return publishRaw(req, parseQueueTarget(req)) }

// @Summary		Publish the request body to an exchange
// @Description	The body is stored byte for byte, with its `Content-Type`. Each `header.NAME=` parameter adds a header.
// @Tags			messages
// @Param			exchange	path		string	true	"The exchange"		example(amq.topic)
// @Param			routing_key	query		string	false	"The routing key"	example(order.paid)
// @Success		201			{object}	publisher.Result	"The message is safe in every queue that it reached"
// @Success		200			{object}	publisher.Result	"The idempotency key had been seen"
// @Failure		422			"It reached no queue (`unroutable`), or the idempotency key was used with a different body (`idempotency_conflict`)"
// @Failure		429			"A queue is full; any others have taken the message, and a retry with the same idempotency key skips them"
// @x-raw-message	"publish"
// @Router			/v1/exchanges/{exchange}/messages [post]
func publishToExchange(req *httpx.Request) error {
	return publishRaw(req, parseExchangeTarget(req))
}

// A publishTarget is the destination of a raw message, from the path and the query.
type publishTarget struct {
	exchange, routingKey string
	isQueue              bool
}

func parseQueueTarget(req *httpx.Request) publishTarget {
	return publishTarget{routingKey: req.PathParam("queue"), isQueue: true}
}

func parseExchangeTarget(req *httpx.Request) publishTarget {
	return publishTarget{exchange: req.ExchangeParam("exchange"), routingKey: req.Query.String("routing_key", "")}
}

func publishRaw(req *httpx.Request, to publishTarget) error {
	var m messagejson.Message
	messagejson.ParseRawFields(req, &m)
	mandatory := req.Query.Bool("mandatory", true)
	client, err := connectBeforeBody(req)
	if err != nil {
		return err
	}
	request, err := readRawRequest(req, client, to, &m, mandatory)
	if err != nil {
		return err
	}
	result, err := publisher.PublishOne(req.HTTP.Context(), client, request)
	if err != nil {
		return err
	}
	status := http.StatusCreated
	if result.Duplicate {
		status = http.StatusOK
	}
	return req.WriteBody(status, httpx.JSONType, append(result.AppendJSON(make([]byte, 0, 32)), '\n'))
}

// readRawRequest returns the request that publishes m with the HTTP request body as its body.
func readRawRequest(req *httpx.Request, client *core.Client, to publishTarget, m *messagejson.Message, mandatory bool) (core.PublishRequest, error) {
	if to.isQueue {
		if err := client.VHost().CheckQueueExists(to.routingKey); err != nil {
			return core.PublishRequest{}, err
		}
	}
	body := req.Buffers.Get()
	defer req.Buffers.Put(body)
	if err := req.ReadPublishBody(body, req.Broker.MaxMessageSize()); err != nil {
		return core.PublishRequest{}, err
	}
	m.Exchange, m.RoutingKey = messagejson.NewShortString(to.exchange), messagejson.NewShortString(to.routingKey)
	return m.NewPublishRequest(client, body.Bytes(), mandatory)
}
