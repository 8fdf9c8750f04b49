package messages

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

const (
	// defaultRetryDelay prevents a message that always fails from being retried in a tight loop at the head of
	// the queue.
	defaultRetryDelay = time.Second

	maxVariableLength = 32 << 10 // well below the operating systems' limits on an environment variable

	// The shell's exit statuses for a command that it cannot run.
	exitNotExecutable, exitNotFound = 126, 127
)

// runWorkers runs the --exec command for each message. When ctx is done, it waits for the running commands.
func (c *consumeCommand) runWorkers(ctx context.Context, s *consumer, limit int64) error {
	if c.RetryDelay == nil && !c.queueHasBackoff(ctx) {
		c.RetryDelay = new(defaultRetryDelay)
	}
	var startedCount atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for range c.Concurrency {
		workers.Go(func() error {
			for startedCount.Add(1) <= limit {
				deliveries, err := s.receive(ctx, 1)
				if len(deliveries) == 0 {
					return err
				}
				if err := c.handleDelivery(s, deliveries); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

// queueHasBackoff reports whether the queue's own settings delay a nacked message.
func (c *consumeCommand) queueHasBackoff(ctx context.Context) bool {
	var queue struct {
		Arguments cli.Object `json:"arguments"`
		Policy    cli.Object `json:"effective_policy_definition"`
	}
	_ = c.Broker.Get(ctx, c.V1Path("queues", c.Queue), &queue) // the first poll reports the same error
	retryType := cmp.Or(queue.Arguments["x-delayed-retry-type"], queue.Policy["delayed-retry-type"])
	return retryType == "all" || retryType == "returned"
}

// handleDelivery runs the command for deliveries[0] and settles it. It returns an error only if the shell cannot
// run the command.
func (c *consumeCommand) handleDelivery(s *consumer, deliveries []delivery) error {
	commandErr := s.extendLeasesDuring(deliveries, func() error { return c.runCommand(deliveries[0]) })
	exit, exited := errors.AsType[*exec.ExitError](commandErr)
	cannotRun := exited && (exit.ExitCode() == exitNotExecutable || exit.ExitCode() == exitNotFound)
	action, request := "nack", cli.Object{}
	switch {
	case commandErr == nil:
		action = "ack"
	case cannotRun:
		request["unseen"] = true // a mistyped command must not use up the message's attempts
	case c.RetryDelay != nil:
		request["delay"] = c.RetryDelay.String()
	}
	if err := s.settle(action, deliveries, request); err != nil {
		terminal.Eprintf("cannot %s, so the message will be delivered again: %v", action, err)
	}
	if cannotRun {
		return fmt.Errorf("the shell cannot run --exec (%w); the message stays in the queue", commandErr)
	}
	if commandErr != nil {
		terminal.Eprintf("a message goes back to the queue: %v", commandErr)
	}
	return nil
}

func (c *consumeCommand) runCommand(d delivery) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(d.object, &fields); err != nil {
		return err
	}
	command := exec.Command("/bin/sh", "-c", *c.Exec)
	command.Env = append(os.Environ(), buildEnvironment(c.Queue, fields)...)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(d.body), os.Stdout, os.Stderr
	replyTo := unquoteJSON(fields["reply_to"])
	if !c.Reply || replyTo == "" {
		return command.Run()
	}
	command.Stdout = nil
	output, err := command.Output()
	if err != nil {
		return err
	}
	query := url.Values{"routing_key": {replyTo}, "mandatory": {"false"}} // the requester may have timed out
	if id := fields["correlation_id"]; id != nil {
		query.Set("correlation_id", unquoteJSON(id))
	}
	target := c.V1Path("exchanges", "amq.default", "messages") + "&" + query.Encode()
	response, err := c.Broker.Send(context.Background(), http.MethodPost, target, bytes.NewReader(output), "")
	if err != nil {
		return fmt.Errorf("cannot reply: %w", err)
	}
	return response.Body.Close()
}

// buildEnvironment returns the SETT_MESSAGE_* variables for a message. A value that is too long or contains NUL
// is left empty.
func buildEnvironment(queue string, fields map[string]json.RawMessage) []string {
	variables := []string{"SETT_MESSAGE_QUEUE=" + queue}
	for _, name := range []string{"exchange", "routing_key", "attempt", "content_type", "message_id", "correlation_id", "reply_to", "type", "headers"} {
		value := unquoteJSON(fields[name])
		if len(value) > maxVariableLength || strings.ContainsRune(value, 0) {
			value = ""
		}
		variables = append(variables, "SETT_MESSAGE_"+strings.ToUpper(strings.TrimPrefix(name, "message_"))+"="+value)
	}
	return variables
}

// unquoteJSON returns the value of a JSON string, and the source text of any other JSON value.
func unquoteJSON(value json.RawMessage) string {
	var s string
	if json.Unmarshal(value, &s) != nil {
		return string(value)
	}
	return s
}
