package v1

import (
	"cmp"
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/internal/publisher"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core"
)

const (
	// MaxBatchSize is the most messages in one request.
	MaxBatchSize       = 1000
	typicalObjectBytes = 256

	// batchOverheadBytes is added to twice the maximum message size to give the size limit of a batch. It covers
	// everything else that one consume response can contain, with worst-case escaping.
	batchOverheadBytes = 8 * core.MaxBatchBytes
)

// @Summary		Publish a batch of message objects
// @Description	One malformed message fails the request, and nothing is published. Otherwise each has a result, in order.
// @Description	If none was accepted, the status is that of the first failure.
// @Tags			messages
// @Param			batch			body		messagejson.Batch	true	"Up to 1,000 messages"
// @Param			mandatory		query		bool			false	"Whether a message that reaches no queue has failed"	default(true)
// @Param			Idempotency-Key	header		string			false	"Gives each message without a key of its own the key KEY:POSITION, such as `import-7:0`"
// @Success		200				{object}	object{results=[]publisher.Result}	"All are safe"
// @Failure		422				"Some were not accepted (`partly_published`), or none was and the first is `unroutable` or an `idempotency_conflict`"
// @Failure		429				"None was accepted, and the first met a full queue"
// @Router			/v1/publish [post]
func publishBatch(req *httpx.Request) error {
	mandatory := req.Query.Bool("mandatory", true)
	client, err := connectBeforeBody(req)
	if err != nil {
		return err
	}
	requests, err := readBatch(req, messagejson.BatchReader{Client: client, Mandatory: mandatory, IdempotencyKey: req.HTTP.Header.Get("Idempotency-Key")})
	if err != nil {
		return err
	}
	outcomes, err := client.PublishAll(req.HTTP.Context(), requests)
	if err != nil {
		return err
	}

	var firstProblem *httpx.Problem
	failedCount := 0
	out := append(make([]byte, 0, 16*len(requests)+16), `{"results":[`...)
	for i := range requests {
		result := publisher.NewResult(&requests[i], outcomes[i])
		if result.Error != nil {
			firstProblem = cmp.Or(firstProblem, result.Error)
			failedCount++
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = result.AppendJSON(out)
	}
	out = append(out, ']')
	if failedCount == 0 {
		return req.WriteBody(http.StatusOK, httpx.JSONType, append(out, "}\n"...))
	}
	if failedCount < len(requests) {
		firstProblem = httpx.NewProblem(http.StatusUnprocessableEntity, "%d of %d messages were not published; the first: %s", failedCount, len(requests), firstProblem.Detail)
		firstProblem.Code = "partly_published"
	}
	firstProblem.Results = out[len(`{"results":`):]
	return firstProblem
}

func readBatch(req *httpx.Request, reader messagejson.BatchReader) ([]core.PublishRequest, error) {
	body := req.Buffers.Get()
	defer req.Buffers.Put(body)
	if err := req.ReadPublishBody(body, 2*req.Broker.MaxMessageSize()+batchOverheadBytes); err != nil {
		return nil, err
	}
	return reader.Decode(body.Bytes())
}
