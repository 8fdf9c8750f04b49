package v1

import (
	"cmp"
	"fmt"
	"math"
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/messagejson"
)

const defaultPageSize = 20

// @Summary		Browse a queue
// @Description	Lists the ready messages in the order of delivery, and changes nothing.
// @Tags			messages
// @Param			queue		path		string	true	"The queue"								example(jobs)
// @Param			max			query		int		false	"The most messages on the page"			default(20)	minimum(1)	maximum(1000)
// @Param			after		query		string	false	"The `next` of the page before, such as `0-20`"
// @Param			encoding	query		string	false	"Gives every body as its exact bytes"	enums(base64)
// @Success		200			{object}	object{messages=[]messagejson.Message,next=string}	"A page; the last has no `next`"
// @Failure		409			"The queue is exclusive"
// @Router			/v1/queues/{queue}/messages [get]
func browseQueue(req *httpx.Request) error {
	limit, cursor, forceBase64 := req.Query.Int("max", defaultPageSize, 1, messagejson.MaxBatchSize), req.Query.String("after", ""), parseForceBase64(&req.Query)
	client, err := connectWithoutBody(req)
	if err != nil {
		return err
	}
	page, next, err := client.Browse(req.PathParam("queue"), cursor, limit)
	if err != nil {
		return err
	}
	w := messagejson.Writer{ForceBase64: forceBase64}
	w.WriteList(len(page), func(i int) { w.WriteBrowsed(&page[i]) })
	if next != "" {
		w.Buffer = messagejson.AppendShortString(append(w.Buffer, `,"next":`...), []byte(next))
	}
	return req.WriteBody(http.StatusOK, httpx.JSONType, append(w.Buffer, "}\n"...))
}

type moveRequest struct {
	To  *string `json:"to" example:"jobs"`             // If absent, each dead letter goes back to the queue that it died in.
	Max *int64  `json:"max" example:"100" minimum:"1"` // If absent, all that are ready now.
} // @name MoveRequest

type moveResult struct {
	Moved   int64 `json:"moved" example:"100" validate:"required"`
	Skipped int64 `json:"skipped,omitzero" example:"0"`  // Left in place, for want of a queue to go back to.
	Full    bool  `json:"full,omitzero" example:"false"` // It stopped because a target had no room.
} // @name MoveResult

// @Summary		Move messages to another queue, or redrive dead letters
// @Description	Their attempts start again. Nothing is dropped, and after a crash each message is in exactly one place.
// @Tags			messages
// @Param			queue	path		string		true	"The queue to take from"	example(jobs.dead)
// @Param			request	body		moveRequest	false	"Where to, and how many"
// @Success		200		{object}	moveResult	"The move is on disk"
// @Failure		409		"The queue is exclusive"
// @Router			/v1/queues/{queue}/move [post]
func moveMessages(req *httpx.Request) error {
	var request moveRequest
	client, err := connectAndDecode(req, &request)
	if err != nil {
		return err
	}
	to, limit := *cmp.Or(request.To, new("")), *cmp.Or(request.Max, new(int64(math.MaxInt64)))
	switch {
	case request.To != nil && to == "":
		return httpx.NewBadRequest(`field "to" is empty; leave it out to send dead letters back`)
	case limit < 1:
		return httpx.NewBadRequest(`field "max" must be at least 1`)
	}
	result, err := client.Move(req.HTTP.Context(), req.PathParam("queue"), to, limit)
	if syncErr := client.SyncContext(req.HTTP.Context()); syncErr != nil {
		return syncErr
	}
	switch {
	case err != nil && result.Moved > 0:
		return fmt.Errorf("stopped after moving %d messages: %w", result.Moved, err)
	case err != nil:
		return err
	}
	return req.WriteJSON(http.StatusOK, moveResult(result))
}

type purgeResult struct {
	Purged int64 `json:"purged" example:"12" validate:"required"`
} // @name PurgeResult

// @Summary		Purge a queue
// @Description	Drops the ready and the delayed messages. Those that are leased or unacknowledged stay.
// @Tags			messages
// @Param			queue	path		string		true	"The queue"	example(jobs)
// @Success		200		{object}	purgeResult	"The purge is on disk"
// @Failure		409		"The queue is exclusive"
// @Router			/v1/queues/{queue}/messages [delete]
func purgeQueue(req *httpx.Request) error {
	client, err := connectWithoutBody(req)
	if err != nil {
		return err
	}
	count, err := client.Purge(req.PathParam("queue"))
	if err := cmp.Or(err, client.Sync()); err != nil {
		return err
	}
	return req.WriteJSON(http.StatusOK, purgeResult{count})
}
