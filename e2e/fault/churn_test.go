package fault

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// churn declares one queue after another, binds it, gives it a message and deletes it.
type churn struct {
	number int // of the queue that it has got to
	done   int // the steps on it that the broker has answered; the next may have happened too

	deletedCount atomic.Int64 // number, for other goroutines
}

const churnPrefix = "churn-"

func (c *churn) queue() string { return fmt.Sprint(churnPrefix, c.number) }

func (c *churn) work(life *brokerRun, _ *rand.Rand) error {
	for {
		queue := c.queue()
		steps := []func() error{
			func() error { return life.call("PUT", queuePath(queue), nil, nil) },
			func() error {
				return life.call("POST", "/v1/bindings", object{"source": "amq.direct", "destination": queue, "routing_key": queue}, nil)
			},
			func() error {
				return life.publish(object{"exchange": "amq.direct", "routing_key": queue, "body": queue, "idempotency_key": queue})
			},
			func() error { return life.deleteIfExists(queuePath(queue)) },
		}
		for ; c.done < len(steps); c.done++ {
			if err := steps[c.done](); err != nil {
				return err
			}
		}
		c.number, c.done = c.number+1, 0
		c.deletedCount.Store(int64(c.number))
	}
}

// findViolations counts the steps whose effects it finds, from which the work then goes on.
func (c *churn) findViolations(t *testing.T, client *client) (violations []string) {
	var queues []struct {
		Name     string
		Messages int
	}
	var bindings []struct{ Source, Destination string }
	require.NoError(t, client.call("GET", "/v1/queues", nil, &queues))
	require.NoError(t, client.call("GET", "/v1/bindings", nil, &bindings))
	found := 0
	for _, q := range queues {
		if q.Name == c.queue() {
			found += 1 + q.Messages
		} else if strings.HasPrefix(q.Name, churnPrefix) {
			violations = append(violations, "deleted, yet back: "+q.Name)
		}
	}
	for _, b := range bindings {
		if b.Source == "amq.direct" && b.Destination == c.queue() {
			found++
		}
	}
	if found != c.done && found != (c.done+1)%4 {
		violations = append(violations, fmt.Sprintf("missing: %d steps on %s were answered, and %d are found", c.done, c.queue(), found))
	}
	if c.done > 0 && found == 0 { // deleted; the same name would repeat its idempotency key
		c.number++
	}
	c.done = found
	return violations
}
