package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/errcode"
)

const (
	defaultWait  = 20 * time.Second
	maxWait      = 120 * time.Second
	defaultLease = 30 * time.Second
	minLease     = time.Millisecond
	maxLease     = 12 * time.Hour
)

type consumeRequest struct {
	Ack []string `json:"ack"` // Receipts to acknowledge first.
} // @name ConsumeRequest

// @Summary		Wait for messages and lease them
// @Description	Answers as soon as there is one message, with as many as are ready, or with none when the wait is over.
// @Description	A message that is not acknowledged before its lease runs out is delivered again.
// @Tags			messages
// @Param			queue		path		string			true	"The queue"								example(jobs)
// @Param			max			query		int				false	"The most messages to take"				default(1)	minimum(1)	maximum(1000)
// @Param			wait		query		string			false	"How long to wait, up to 120s"			default(20s)
// @Param			lease		query		string			false	"How long to hold them, up to 12h"		default(30s)
// @Param			encoding	query		string			false	"Gives every body as its exact bytes"	enums(base64)
// @Param			raw			query		bool			false	"Answers with one message's own body, and its fields as `Sett-` headers"	default(false)
// @Param			request		body		consumeRequest	false	"Receipts to acknowledge first"
// @Success		200			{object}	object{messages=[]messagejson.Message}	"The messages"
// @Header			200			{string}	Sett-Receipt	"With `raw=true`"
// @Success		204			"With `raw=true`, none came"
// @Failure		409			"A lease in `ack` was lost, so nothing was taken (`lease_lost`), or the queue is exclusive"
// @Router			/v1/queues/{queue}/consume [post]
func consumeMessages(req *httpx.Request) error {
	options := core.LeaseOptions{Max: req.Query.Int("max", 1, 1, messagejson.MaxBatchSize), Lease: parseLeaseDuration(&req.Query)}
	wait := req.Query.Duration("wait", defaultWait, 0, maxWait)
	raw, forceBase64 := req.Query.Bool("raw", false), parseForceBase64(&req.Query)
	if raw && (options.Max > 1 || forceBase64) {
		req.Query.Failf(`"raw" answers with one message as it is, so it goes with neither "max" nor "encoding"`)
	}
	var request consumeRequest
	client, err := connectAndDecode(req, &request)
	if err != nil {
		return err
	}
	queue := req.PathParam("queue")
	if len(request.Ack) > 0 {
		lost, err := client.AckLeases(queue, request.Ack)
		if err := syncSettlement(client, lost, err); err != nil {
			return err
		}
	}

	ctx, cancel := withTokenDeadline(req)
	defer cancel()
	batch, err := client.Poll(ctx, queue, options, wait)
	switch {
	case err != nil:
		return resolveContextError(ctx, err)
	case raw && len(batch) == 0:
		return req.WriteStatus(http.StatusNoContent)
	case raw:
		return messagejson.WriteRaw(req, &batch[0])
	}
	req.Buffers.WithSlice(func(out []byte) []byte {
		w := messagejson.Writer{Buffer: out, ForceBase64: forceBase64}
		w.WriteList(len(batch), func(i int) { w.WriteLeased(&batch[i]) })
		w.Buffer = append(w.Buffer, "}\n"...)
		err = req.WriteBody(http.StatusOK, httpx.JSONType, w.Buffer)
		return w.Buffer
	})
	return err
}

func parseLeaseDuration(q *httpx.Query) time.Duration {
	return q.Duration("lease", defaultLease, minLease, maxLease)
}

func parseForceBase64(q *httpx.Query) bool {
	return q.Enum("encoding", messagejson.EncodingBase64) != ""
}

// withTokenDeadline returns the request's context, with the expiry time of the bearer token as its deadline.
func withTokenDeadline(req *httpx.Request) (context.Context, context.CancelFunc) {
	if expires := req.Identity.Expires(); !expires.IsZero() {
		return context.WithDeadlineCause(req.HTTP.Context(), expires, httpx.NewInvalidTokenError())
	}
	return req.HTTP.Context(), func() {}
}

// resolveContextError returns the cause of ctx if it is done and err is not an engine error, and err otherwise.
func resolveContextError(ctx context.Context, err error) error {
	if errcode.Of(err) == 0 && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
