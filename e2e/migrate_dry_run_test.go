package e2e

import (
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/settmq/sett/internal/testutil"
)

func TestMigrateDryRunPredictsTheSettingsCheck(t *testing.T) {
	t.Parallel()
	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	for _, queue := range []string{"differs", "replaced", "outranked"} {
		source.declareQueue(queue)
		source.publish("", queue, nil, listNumberedBodies(3)...)
	}
	f.startMigration("--definitions-only").RequireSuccess()

	// The next import creates these queues and policies in Sett.
	source.declareQueue("new")
	source.declare("short-lived", amqp.Table{"x-message-ttl": 59_000})
	source.publish("", "new", nil, "1")
	source.publish("", "short-lived", nil, "1")
	f.callSource(http.MethodPut, "policies", "shared", `{"pattern": "^(replaced|outranked)$", "priority": 5, "definition": {"max-length": 9}}`)
	f.target.runCommand("policy set shared ^replaced$ max-length=1 --priority 7 -p " + f.vhost)
	f.target.runCommand("policy set local ^(differs|new|outranked)$ max-length=3 -p " + f.vhost)

	problems := []string{
		"5 messages at the source", "message-ttl=59000",
		"'differs' in vhost '" + f.vhost + "': max-length is unset at the source and 3 in Sett",
		"'new' in vhost '" + f.vhost + "': max-length is unset at the source and 3 in Sett",
	}
	dryRun := f.startMigration("--dry-run")
	f.assertFailure(dryRun, problems...)
	testutil.RequireContainsAll(t, dryRun.Stdout.String(), "would move 6 messages")
	realRun := f.startMigration()
	f.assertFailure(realRun, problems...)
	testutil.RequireContainsAll(t, realRun.Stdout.String(), "moved 6 messages")
}
