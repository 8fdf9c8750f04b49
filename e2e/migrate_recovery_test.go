package e2e

import (
	"maps"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestMigrateRefusesQueuesThatAKilledRunCouldCostMessages(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		arguments amqp.Table
		cause     string
	}{
		"at-most-once": {
			amqp.Table{"x-dead-letter-exchange": "amq.fanout", "x-dead-letter-strategy": "at-most-once"},
			"x-dead-letter-strategy=at-most-once",
		},
		"default":     {amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}, "is the default exchange"},
		"missing":     {amqp.Table{"x-dead-letter-exchange": "missing"}, "'missing' does not exist"},
		"unknown-key": {amqp.Table{"x-dead-letter-exchange": "amq.direct"}, "'amq.direct' is direct"},
	}
	f := newMigrationFixture(t)
	source, bodies := f.source.channelIn(f.vhost), listNumberedBodies(5)
	var causes []string
	for queue, c := range cases {
		arguments := amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0}
		maps.Copy(arguments, c.arguments)
		source.declare(queue, arguments)
		source.bind("amq.topic", queue, "#", nil)
		causes = append(causes, c.cause)
	}
	source.publish("amq.topic", "key", nil, bodies...)

	f.assertFailure(f.startMigration(), append(causes, "left 20 messages", "--ignore-delivery-limit")...)
	f.assertNoLeftovers()
	dryRun := f.startMigration("--dry-run")
	dryRun.Wait()
	testutil.RequireContainsAll(t, dryRun.Stdout.String()+dryRun.Stderr.String(), causes...)

	f.startMigration("--ignore-delivery-limit").RequireSuccess()
	target := f.target.channelIn(f.vhost)
	for queue := range cases {
		require.Equal(t, bodies, target.drain(queue), "bodies in "+queue)
	}
	f.assertNoLeftovers()
}
