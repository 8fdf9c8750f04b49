package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// A deliveryLimitCase is one way in which the source queue "jobs" gets a delivery limit.
type deliveryLimitCase struct {
	name              string
	arguments         amqp.Table
	collection        string // of the policy that sets the limit
	needsRabbitMQFlag bool
}

var deliveryLimitCases = []deliveryLimitCase{
	{name: "argument", arguments: amqp.Table{"x-delivery-limit": 2}},
	{name: "policy", collection: "policies"},
	{
		name: "argument and dead-letter exchange", needsRabbitMQFlag: true,
		arguments: amqp.Table{"x-delivery-limit": 2, "x-dead-letter-exchange": "amq.fanout"},
	},
	{name: "argument of zero", arguments: amqp.Table{"x-delivery-limit": 0}, needsRabbitMQFlag: true},
	{name: "single active consumer", arguments: amqp.Table{"x-delivery-limit": 2, "x-single-active-consumer": true}, needsRabbitMQFlag: true},
	{name: "operator policy", collection: "operator-policies", needsRabbitMQFlag: true},
	{name: "default", needsRabbitMQFlag: true},
}

// getFailedRunCount returns a number of runs that exceeds the delivery limit of every case that is run.
func getFailedRunCount() int {
	if *rabbitMQFlag == "" {
		return 3
	}
	return 25
}

// forEachDeliveryLimit runs test with a quorum queue "jobs" at both ends, which amq.topic routes to at the source.
func forEachDeliveryLimit(t *testing.T, test func(t *testing.T, f *migrationFixture, source *channel)) {
	t.Helper()
	for _, c := range deliveryLimitCases {
		t.Run(c.name, func(t *testing.T) {
			if c.needsRabbitMQFlag {
				skipWithoutRabbitMQ(t)
			}
			t.Parallel()
			f := newMigrationFixture(t, "--max-message-size", "64KiB")
			source := f.source.channelIn(f.vhost)
			arguments := amqp.Table{"x-queue-type": "quorum"}
			maps.Copy(arguments, c.arguments)
			source.declare("jobs", arguments)
			source.bind("amq.topic", "jobs", "#", nil)
			f.startMigration("--definitions-only").RequireSuccess()
			if c.collection != "" {
				const policy = `{"pattern": "^jobs$", "apply-to": "queues", "definition": {"delivery-limit": 2}}`
				f.callSource(http.MethodPut, c.collection, "limit", policy)
				callManagement(f.target, http.MethodPut, "policies/"+f.vhost+"/limit", policy)
			}
			test(t, f, source)
			f.assertNoLeftovers()
		})
	}
}

// assertMoved checks the first copy of each message in the target's queue "jobs".
func (f *migrationFixture) assertMoved(expected []string) (duplicateCount int) {
	f.t.Helper()
	var actual []string
	seen := map[string]bool{}
	for _, d := range f.target.channelIn(f.vhost).consumeReady("jobs") {
		if seen[string(d.Body)] {
			duplicateCount++
			continue
		}
		seen[string(d.Body)], actual = true, append(actual, string(d.Body))
		require.Equal(f.t, []any{"amq.topic", "key", 0}, []any{d.Exchange, d.RoutingKey, len(d.Headers)}, "exchange, routing key and header count")
	}
	require.Equal(f.t, expected, actual, "bodies")
	return duplicateCount
}

func TestMigrateKeepsMessagesBehindAnOversizeOne(t *testing.T) {
	t.Parallel()
	forEachDeliveryLimit(t, func(t *testing.T, f *migrationFixture, source *channel) {
		bodies := slices.Insert(listNumberedBodies(200), 3, strings.Repeat("x", 100<<10))
		source.publish("amq.topic", "key", nil, bodies...)
		for range getFailedRunCount() {
			f.assertFailure(f.startMigration("--messages-only"), "left 198 messages", "larger than")
		}
		f.target.Flags = nil
		f.target.Restart()
		f.startMigration("--messages-only").RequireSuccess()
		require.Zero(t, f.assertMoved(bodies), "duplicates")
	})
}

func TestMigrateKeepsMessagesWhenKilledOrDisconnected(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"kill", "disconnect"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			forEachDeliveryLimit(t, func(_ *testing.T, f *migrationFixture, source *channel) {
				bodies := slices.Insert(listNumberedBodies(200), 0, "MARKER")
				source.publish("amq.topic", "key", nil, bodies...)
				address, stalled := f.startStallingProxy("MARKER")
				for range getFailedRunCount() {
					p := f.startMigration("--messages-only", "--to-amqp", address)
					connection := testutil.Receive(f.t, stalled)
					if fault == "kill" {
						p.Kill()
						continue
					}
					require.NoError(f.t, connection.Close())
					f.assertFailure(p, "left 201 messages", "Sett")
				}
				f.startMigration("--skip-unsupported").RequireSuccess()
				f.assertMoved(bodies)
			})
		})
	}
}

// waitUntilTaken waits until a run has taken messages from the source's queue "jobs", or has ended.
func waitUntilTaken(source *channel, p *broker.Process) {
	highestCount := 0
	testutil.WaitUntil(source.t, "messages are taken", func() bool {
		status, err := source.QueueDeclarePassive("jobs", false, false, false, false, nil)
		require.NoError(source.t, err)
		highestCount = max(highestCount, status.Messages)
		select {
		case <-p.Exited:
			return true
		default:
			return status.Messages < highestCount
		}
	})
}

func TestMigrateKeepsMessagesUnderRandomSignals(t *testing.T) {
	skipWithoutRabbitMQ(t)
	t.Parallel()
	for name, signal := range map[string]os.Signal{"interrupt": os.Interrupt, "kill": os.Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forEachDeliveryLimit(t, func(t *testing.T, f *migrationFixture, source *channel) {
				bodies, random := listNumberedBodies(10_000), rand.New(rand.NewPCG(1, 2))
				source.publish("amq.topic", "key", nil, bodies...)
				source.declareQueue("dead")
				source.bind("amq.fanout", "dead", "", nil)
				for range getFailedRunCount() {
					p := f.startMigration("--messages-only")
					waitUntilTaken(source, p)
					time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
					_ = p.Cmd.Process.Signal(signal) // it may have finished
					p.Wait()
				}
				f.startMigration("--skip-unsupported").RequireSuccess()
				if duplicateCount := f.assertMoved(bodies); signal == os.Interrupt {
					require.Zero(t, duplicateCount, "duplicates")
				}
			})
		})
	}
}

func TestMigrateKeepsMessagesThatSettRefuses(t *testing.T) {
	t.Parallel()
	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	for _, queue := range []string{"full", "signed"} {
		source.declare(queue, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2, "x-max-length-bytes": 1000})
	}
	source.publish("", "full", nil, listNumberedBodies(20)...)
	source.send("", "signed", amqp.Publishing{UserId: f.source.User.Username(), Expiration: "600000"}, amqp.Publishing{})
	f.startMigration("--definitions-only").RequireSuccess()
	f.target.channelIn(f.vhost).publish("", "full", nil, strings.Repeat("x", 1000))
	f.target.Pipe("secret", "user", "add", "mover")
	f.target.runCommand("user tags mover administrator")
	f.target.runCommand("user grant mover -p " + f.vhost)
	f.target = f.target.as("mover", "secret")

	for range getFailedRunCount() {
		p := f.startMigration("--messages-only")
		f.assertFailure(p, "\nsett: 2 problems: left 22 messages", "sett user tags mover administrator impersonator",
			fmt.Sprintf("sett: queue 'full' in vhost '%s': it is at its length limit", f.vhost))
	}
	target := f.target.channelIn(f.vhost)
	target.drain("full")
	f.target.runCommand("user tags mover administrator impersonator")
	f.startMigration("--messages-only").RequireSuccess()
	require.Equal(t, listNumberedBodies(20), target.drain("full"), "bodies")
	signed := target.consumeReady("signed")
	require.Equal(t, []any{2, f.source.User.Username(), "600000"}, []any{len(signed), signed[0].UserId, signed[0].Expiration}, "count, user_id and expiration")
	f.assertNoLeftovers()
}

// The source dead-letters a message that is on its last delivery when a run is killed.
func TestMigrateRestoresMessagesThatTheSourceDeadLettered(t *testing.T) {
	t.Parallel()
	for name, deadLettering := range map[string]amqp.Table{
		"no dead-letter exchange": {},
		"fanout":                  {"x-dead-letter-exchange": "amq.fanout"},
		"direct":                  {"x-dead-letter-exchange": "amq.direct"},
		"direct with a key":       {"x-dead-letter-exchange": "amq.direct", "x-dead-letter-routing-key": "dead"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newMigrationFixture(t)
			source := f.source.channelIn(f.vhost)
			arguments := amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1}
			maps.Copy(arguments, deadLettering)
			source.declare("jobs", arguments)
			source.bind("amq.topic", "jobs", "key", nil)
			bodies := slices.Insert(listNumberedBodies(50), 0, "MARKER")
			source.publish("amq.topic", "key", nil, bodies...)
			f.callSource(http.MethodPut, "policies", "ttl", `{"pattern": "^sett", "apply-to": "queues", "definition": {"message-ttl": 0}}`)

			address, stalled := f.startStallingProxy("MARKER")
			p := f.startMigration("--to-amqp", address)
			testutil.Receive(t, stalled)
			p.Kill()
			crashing := f.source.channelIn(f.vhost) // stands in for a second run, killed as it receives them
			deliveries := crashing.consume("jobs", len(bodies))
			for range bodies {
				testutil.Receive(t, deliveries)
			}
			require.NoError(t, crashing.conn.Close())

			testutil.RequireContainsAll(t, f.startMigration().RequireSuccess(), "moved 51 messages")
			f.assertMoved(bodies)
			f.assertNoLeftovers()
		})
	}
}

// A RabbitMQ quorum queue requeues behind the messages that were requeued before.
func TestMigrateKeepsTheOrderOfRequeuedMessages(t *testing.T) {
	t.Parallel()
	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	source.declare("jobs", amqp.Table{"x-queue-type": "quorum", "x-max-length": 40, "x-single-active-consumer": true})
	source.bind("amq.topic", "jobs", "#", nil)
	bodies := slices.Insert(listNumberedBodies(30), 0, "MARKER")
	source.publish("amq.topic", "key", nil, bodies...)
	f.startMigration("--definitions-only").RequireSuccess()
	address, stalled := f.startStallingProxy("MARKER")
	target := f.target.channelIn(f.vhost)
	for _, fillerCount := range []int{0, 35} { // the second run has room for 5
		target.publish("", "jobs", nil, listNumberedBodies(fillerCount)...)
		p := f.startMigration("--to-amqp", address)
		require.NoError(t, testutil.Receive(t, stalled).Close())
		f.assertFailure(p, "left 31 messages")
	}
	target.drain("jobs")
	f.startMigration().RequireSuccess()
	f.assertMoved(bodies)
}
