package fault

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

const (
	shortestTimer = 100 * time.Millisecond
	longestTimer  = 150 * time.Second

	// clockTolerance covers the broker's ignoring of small differences between its clocks.
	clockTolerance = time.Second
)

var timerVHosts = []string{"first", "second", "third"}

type queueName struct{ vhost, name string }

// A timer is a message that becomes ready in a queue when its delay or its time to live ends.
type timer struct {
	timerID
	duration  time.Duration
	notBefore time.Time // on the test's clock
}

type timerID struct {
	queue queueName
	body  string
}

// A timerOracle checks that timers end once, in their own queue, and not early.
type timerOracle struct {
	timers []timer
	queues []queueName // where they end
}

func connectToVHost(b *broker.Broker, vhost string) *client {
	c := connect(b)
	c.vhost = vhost
	return c
}

func (o *timerOracle) declareTopology(b *broker.Broker) {
	for _, vhost := range timerVHosts {
		require.NoError(b.T, connect(b).call("PUT", "/api/vhosts/"+vhost, nil, nil))
		o.declareQueue(b, queueName{vhost, "due"})
	}
}

func (o *timerOracle) declareQueue(b *broker.Broker, queue queueName) {
	require.NoError(b.T, connectToVHost(b, queue.vhost).call("PUT", queuePath(queue.name), nil, nil))
	o.queues = append(o.queues, queue)
}

func (o *timerOracle) publishDelayed(b *broker.Broker, queue queueName, delay time.Duration) {
	delayed := object{"routing_key": queue.name, "delay": delay.String(), "body": o.addTimer(queue, "delay", delay)}
	require.NoError(b.T, connectToVHost(b, queue.vhost).publish(delayed))
}

// publishExpiring uses a new queue, since only the head of a queue expires. That dead-letters to target.
func (o *timerOracle) publishExpiring(b *broker.Broker, target queueName, ttl time.Duration) {
	c := connectToVHost(b, target.vhost)
	waiting := fmt.Sprint("waiting-", len(o.timers))
	arguments := object{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target.name}
	require.NoError(b.T, c.call("PUT", queuePath(waiting), object{"arguments": arguments}, nil))
	require.NoError(b.T, c.publish(object{"routing_key": waiting, "ttl": ttl.String(), "body": o.addTimer(target, "ttl", ttl)}))
}

// publishTimers starts delays and times to live of several durations in each virtual host.
func (o *timerOracle) publishTimers(b *broker.Broker) (started []timer) {
	firstIndex := len(o.timers)
	for _, vhost := range timerVHosts {
		for _, duration := range []time.Duration{shortestTimer, 40 * time.Second, longestTimer} {
			o.publishDelayed(b, queueName{vhost, "due"}, duration)
			o.publishExpiring(b, queueName{vhost, "due"}, duration)
		}
	}
	return slices.Clone(o.timers[firstIndex:])
}

func (o *timerOracle) addTimer(queue queueName, kind string, duration time.Duration) (body string) {
	body = fmt.Sprintf("timer %d (%s %v)", len(o.timers), kind, duration)
	o.timers = append(o.timers, timer{timerID{queue, body}, duration, time.Now().Add(duration - clockTolerance)})
	return body
}

// addDowntime notes a step while the broker is down. It cannot tell a forward one from time that has passed.
func (o *timerOracle) addDowntime(step time.Duration) {
	for i := range o.timers {
		o.timers[i].notBefore = o.timers[i].notBefore.Add(-max(step, 0))
	}
}

// countDue returns how often each body is ready in each queue.
func (o *timerOracle) countDue(b *broker.Broker) map[timerID]int {
	counts := map[timerID]int{}
	for _, queue := range o.queues {
		messages, err := connectToVHost(b, queue.vhost).browse(queue.name)
		require.NoError(b.T, err)
		for _, m := range messages {
			counts[timerID{queue, string(m.Body)}]++
		}
	}
	return counts
}

// waitUntilDue waits for those of timers that last no longer than maxDuration.
func (o *timerOracle) waitUntilDue(b *broker.Broker, timers []timer, maxDuration time.Duration) {
	b.T.Helper()
	testutil.WaitUntil(b.T, fmt.Sprint("all timers of up to ", maxDuration, " have ended"), func() bool {
		time.Sleep(shortestTimer / 4)
		counts := o.countDue(b)
		return !slices.ContainsFunc(timers, func(t timer) bool { return t.duration <= maxDuration && counts[t.timerID] == 0 })
	})
}

func (o *timerOracle) findViolations(b *broker.Broker) (violations []string) {
	counts := o.countDue(b)
	for _, t := range o.timers {
		remaining := time.Until(t.notBefore)
		switch count := counts[t.timerID]; {
		case count > 1:
			violations = append(violations, fmt.Sprintf("%d copies: %v", count, t.timerID))
		case count == 1 && remaining > 0:
			violations = append(violations, fmt.Sprintf("early by %v: %v", remaining, t.timerID))
		}
		delete(counts, t.timerID)
	}
	for unknown, count := range counts {
		violations = append(violations, fmt.Sprintf("%d messages from another queue: %v", count, unknown))
	}
	return violations
}
