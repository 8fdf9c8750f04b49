package v1

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
)

type ackRequest struct {
	Receipts []string `json:"receipts" example:"rJ5Hc0TtS3mYxkQ2vW8nLdA" validate:"required"`
} // @name AckRequest

type nackRequest struct {
	ackRequest
	Requeue *bool           `json:"requeue" default:"true"`                                    // False sends them to the dead-letter exchange.
	Delay   *httpx.Duration `json:"delay" swaggertype:"string" format:"duration" example:"5s"` // Overrides the queue's backoff.
	Unseen  bool            `json:"unseen" default:"false"`                                    // True puts them back as they were, and uses up no attempt.
} // @name NackRequest

type extendRequest struct {
	ackRequest
	Lease httpx.Duration `json:"lease" swaggertype:"string" format:"duration" default:"30s" example:"60s"` // Counted from now, up to 12h.
} // @name ExtendRequest

// @Summary		Acknowledge leased messages
// @Description	Acknowledging twice succeeds, and so does acknowledging late if nobody has been given the message since.
// @Tags			messages
// @Param			queue	path	string		true	"The queue"	example(jobs)
// @Param			request	body	ackRequest	true	"The receipts"
// @Success		204		"The acknowledgement is on disk"
// @Failure		409		"The leases in `receipts` were lost; the others are settled (`lease_lost`)"
// @Router			/v1/queues/{queue}/ack [post]
func ackLeases(req *httpx.Request) error {
	var request ackRequest
	return settleLeases(req, &request, &request, func(client *core.Client, queue string) ([]string, error) {
		return client.AckLeases(queue, request.Receipts)
	})
}

// @Summary	Give leased messages back, or dead-letter them
// @Tags		messages
// @Param		queue	path	string		true	"The queue"	example(jobs)
// @Param		request	body	nackRequest	true	"The receipts"
// @Success	204		"It is on disk"
// @Failure	409		"The leases in `receipts` were lost (`lease_lost`), or no dead-letter queue accepts their messages, which stay leased (`conflict`)"
// @Router		/v1/queues/{queue}/nack [post]
func nackLeases(req *httpx.Request) error {
	var request nackRequest
	return settleLeases(req, &request, &request.ackRequest, func(client *core.Client, queue string) ([]string, error) {
		lost, err := request.apply(client, queue)
		// A nack cannot be undone or repeated, so a full disk delays the response instead of failing it.
		return lost, cmp.Or(client.SyncContext(req.HTTP.Context()), err)
	})
}

func (r *nackRequest) apply(client *core.Client, queue string) (lost []string, err error) {
	switch requeue := r.Requeue == nil || *r.Requeue; {
	case r.Unseen && (!requeue || r.Delay != nil):
		return nil, httpx.NewBadRequest(`field "unseen" goes with neither "delay" nor "requeue": false`)
	case r.Unseen:
		return client.ReleaseLeases(queue, r.Receipts)
	case requeue:
		return client.NackLeases(queue, r.Receipts, (*time.Duration)(r.Delay))
	case r.Delay != nil:
		return nil, httpx.NewBadRequest(`field "delay" does not go with "requeue": false`)
	}
	return client.DeadLetterLeases(queue, r.Receipts)
}

// @Summary	Extend leases
// @Tags		messages
// @Param		queue	path	string			true	"The queue"	example(jobs)
// @Param		request	body	extendRequest	true	"The receipts"
// @Success	204		"They are extended"
// @Failure	409		"The leases in `receipts` were lost; the others are extended (`lease_lost`)"
// @Router		/v1/queues/{queue}/extend [post]
func extendLeases(req *httpx.Request) error {
	request := extendRequest{Lease: httpx.Duration(defaultLease)}
	return settleLeases(req, &request, &request.ackRequest, func(client *core.Client, queue string) ([]string, error) {
		if err := request.Lease.CheckRange(minLease, maxLease); err != nil {
			return nil, httpx.NewBadRequest(`field "lease": %v`, err)
		}
		return client.ExtendLeases(queue, request.Receipts, time.Duration(request.Lease))
	})
}

// settleLeases decodes the body into request, which contains list, and calls apply for the queue in the path.
func settleLeases(req *httpx.Request, request any, list *ackRequest, apply func(client *core.Client, queue string) (lost []string, err error)) error {
	client, err := connectAndDecode(req, request)
	if err != nil {
		return err
	}
	if list.Receipts == nil {
		return httpx.NewBadRequest(`field "receipts" is missing`)
	}
	lost, err := apply(client, req.PathParam("queue"))
	if err := syncSettlement(client, lost, err); err != nil {
		return err
	}
	return req.WriteStatus(http.StatusNoContent)
}

// newDeadLetterProblem lists all receipts that a nack has not settled: those still leased, then the lost ones.
func newDeadLetterProblem(retained *core.DeadLetterError, lost []string) *httpx.Problem {
	p := httpx.NewProblem(http.StatusConflict, "%v", retained)
	if len(lost) > 0 {
		p.Detail += fmt.Sprintf("; the last %d of the receipts have ended, or are not of this queue", len(lost))
	}
	p.Receipts = slices.Concat(retained.Receipts, lost)
	return p
}

// syncSettlement waits until client's lease operations are on disk. It then returns err, the error of the
// operation, or a problem that lists the receipts in lost.
func syncSettlement(client *core.Client, lost []string, err error) error {
	syncErr := client.Sync()
	if retained, ok := errors.AsType[*core.DeadLetterError](err); ok && syncErr == nil {
		return newDeadLetterProblem(retained, lost)
	}
	if err := cmp.Or(syncErr, err); err != nil || len(lost) == 0 {
		return err
	}
	p := httpx.NewProblem(http.StatusConflict, "%d of the leases have ended, or are not of this queue; any others were settled", len(lost))
	p.Code, p.Receipts = "lease_lost", lost
	return p
}
