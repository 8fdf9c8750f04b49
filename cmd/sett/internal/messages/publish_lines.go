package messages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

// publishLines keeps at most one batch in flight, to preserve order, and reads the next one concurrently.
func (c *publishCommand) publishLines(ctx context.Context, counts *publishCounts, fields cli.Object) error {
	if c.To != "" || c.Exchange != "" {
		fields["exchange"], fields["routing_key"] = cmp.Or(c.Exchange, "amq.default"), c.To
	}
	input, err := c.openInput()
	if err != nil {
		return err
	}
	encoder, err := newLineEncoder(c.buildFields(fields), c)
	if err != nil {
		return err
	}
	progress := terminal.StartProgress(func(n int64) string { return "published " + cli.FormatCount(n, "message") })
	defer progress.Stop()

	for batches := readBatches(input, encoder.appendMessage); err == nil; {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case b, ok := <-batches:
			if !ok {
				return nil
			}
			if b.barrier != nil {
				close(b.barrier)
				continue
			}
			// An interrupt does not cancel the request, so that the reported counts are exact.
			err = b.err
			if err == nil {
				err = c.publishBatch(context.WithoutCancel(ctx), b, counts)
			}
			progress.Add(len(b.lineNumbers))
		}
	}
	return fmt.Errorf("%w (%s)", err, counts)
}

func (c *publishCommand) publishBatch(ctx context.Context, b batch, counts *publishCounts) error {
	var response struct {
		Results []publishResult

		// These are set with the subcode invalid_message.
		MessageIndex  int    `json:"message_index"`
		MessageDetail string `json:"message_detail"`
	}
	target := c.V1Path("publish") + "&mandatory=" + strconv.FormatBool(!c.AllowUnroutable)
	err := c.Broker.Call(ctx, http.MethodPost, target, b.request, &response)
	responseErr, isResponseErr := errors.AsType[*remote.ResponseError](err)
	if isResponseErr {
		_ = json.Unmarshal(responseErr.Body, &response) // not every error response has results
	}
	for _, result := range response.Results {
		counts.add(result)
	}

	first, last := b.lineNumbers[0], b.lineNumbers[len(b.lineNumbers)-1]
	switch i := slices.IndexFunc(response.Results, func(result publishResult) bool { return result.Error != nil }); {
	case err == nil:
		return nil
	case i >= 0 && i < len(b.lineNumbers):
		return fmt.Errorf("line %d: %s%s", b.lineNumbers[i], response.Results[i].Error.Detail, b.describeAcceptedAfter(i, response.Results))
	case remote.HasSubcode(err, "invalid_message") && uint(response.MessageIndex) < uint(len(b.lineNumbers)):
		return fmt.Errorf("nothing from line %d on was published: line %d: %s", first, b.lineNumbers[response.MessageIndex], response.MessageDetail)
	case isResponseErr && responseErr.Status < http.StatusInternalServerError:
		return fmt.Errorf("nothing from line %d on was published: %w", first, err)
	}
	return fmt.Errorf("lines %d to %d may or may not have been published: %w", first, last, err)
}

// describeAcceptedAfter lists the lines after failedIndex that were published, which a retry must omit.
func (b batch) describeAcceptedAfter(failedIndex int, results []publishResult) string {
	var lines []string
	for i, result := range results[:min(len(results), len(b.lineNumbers))] {
		if i > failedIndex && result.Error == nil {
			lines = append(lines, strconv.Itoa(b.lineNumbers[i]))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "; of the later lines, only these were published: " + strings.Join(lines, " ")
}
