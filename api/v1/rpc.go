package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/internal/publisher"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
)

const (
	defaultRPCTimeout = 30 * time.Second
	maxRPCTimeout     = time.Hour
)

// @Summary		Call a worker on a queue
// @Description	Publishes the body with `reply_to` and `correlation_id`, and answers with the reply's own bytes and content type.
// @Description	The worker replies by publishing to the queue that `reply_to` names.
// @Tags			messages
// @Produce		*/*
// @Param			queue	path		string	true	"The queue"	example(jobs)
// @Param			timeout	query		string	false	"How long to wait, up to 1h; the request expires with it"	default(30s)
// @Success		200		{string}	string	"The reply, with its fields as `Sett-` headers"
// @Failure		429		"The queue is full"
// @Failure		504		"No reply came in time"
// @x-raw-message	"rpc"
// @Router			/v1/queues/{queue}/rpc [post]
func callQueue(req *httpx.Request) error { return performRPC(req, parseQueueTarget(req)) }

// @Summary		Call a worker through an exchange
// @Description	Publishes the body with `reply_to` and `correlation_id`, and answers with the first reply's own bytes and content type.
// @Tags			messages
// @Produce		*/*
// @Param			exchange	path		string	true	"The exchange"		example(amq.direct)
// @Param			routing_key	query		string	false	"The routing key"	example(resize)
// @Param			timeout		query		string	false	"How long to wait, up to 1h; the request expires with it"	default(30s)
// @Success		200			{string}	string	"The reply, with its fields as `Sett-` headers"
// @Failure		422			"The request reached no queue"
// @Failure		429			"A queue is full"
// @Failure		504			"No reply came in time"
// @x-raw-message	"rpc"
// @Router			/v1/exchanges/{exchange}/rpc [post]
func callExchange(req *httpx.Request) error { return performRPC(req, parseExchangeTarget(req)) }

func performRPC(req *httpx.Request, to publishTarget) error {
	var m messagejson.Message
	messagejson.ParseRawFields(req, &m)
	timeout := req.Query.Duration("timeout", defaultRPCTimeout, time.Millisecond, maxRPCTimeout)
	if m.ReplyTo.IsSet || m.TTL != nil || m.Delay != 0 || m.IdempotencyKey != "" {
		req.Query.Failf(`a call sets "reply_to" and "ttl" itself, and takes neither "delay" nor an idempotency key`)
	}
	client, err := connectBeforeBody(req)
	if err != nil {
		return err
	}
	replyQueue, err := client.OpenReplyQueue()
	if err != nil {
		return err
	}
	m.ReplyTo, m.TTL = messagejson.NewShortString(replyQueue), new(httpx.Duration(timeout))
	if !m.CorrelationID.IsSet {
		m.CorrelationID = messagejson.NewShortString(core.RandomName("rpc-"))
	}
	d, err := readRawRequest(req, client, to, &m, true)
	if err != nil {
		return err
	}

	ctx, cancel := withTokenDeadline(req)
	defer cancel()
	ctx, cancel = context.WithTimeoutCause(ctx, timeout, httpx.NewProblem(http.StatusGatewayTimeout, "no reply came within %v", timeout))
	defer cancel()
	reply, err := publishAndWaitForReply(ctx, req, client, d, replyQueue)
	if err != nil {
		return resolveContextError(ctx, err)
	}
	return messagejson.WriteRaw(req, reply)
}

func publishAndWaitForReply(ctx context.Context, req *httpx.Request, client *core.Client, request core.PublishRequest, replyQueue string) (*core.LeasedMessage, error) {
	replies, err := client.Subscribe(replyQueue, core.LeaseOptions{Max: 1})
	if err != nil {
		return nil, err
	}
	defer replies.Close()
	if _, err := publisher.PublishOne(ctx, client, request); err != nil {
		return nil, err
	}
	req.Reservation.Release() // publishing the reply may need the reserved memory
	for {
		batch, err := replies.Next(ctx, maxRPCTimeout)
		if err != nil {
			return nil, err
		}
		if len(batch) > 0 {
			return &batch[0], nil
		}
	}
}
