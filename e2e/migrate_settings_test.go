package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

func TestMigrateLeavesQueuesWhoseSettingsDiffer(t *testing.T) {
	t.Parallel()
	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	for _, queue := range []string{"differs", "same"} {
		source.declareQueue(queue)
		source.publish("", queue, nil, listNumberedBodies(3)...)
	}
	source.declare("short-lived", amqp.Table{"x-message-ttl": 59_000})
	source.publish("", "short-lived", nil, "1")
	f.startMigration("--definitions-only").RequireSuccess()
	f.target.runCommand("policy set ttl ^differs$ message-ttl=0 -p " + f.vhost)

	f.assertFailure(f.startMigration(), "left 4 messages", "message-ttl is unset at the source and 0 in Sett", "message-ttl=59000")
	require.Equal(t, listNumberedBodies(3), f.target.channelIn(f.vhost).drain("same"), "moved")
	f.assertFailure(f.startMigration("--ignore-settings"), "3 messages expired", "before=0, confirmed=3, delivered=0, after=0")
}

func TestMigrateBypassesDeduplication(t *testing.T) {
	t.Parallel()
	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	source.declare("jobs", amqp.Table{"x-message-deduplication": true})
	f.startMigration("--definitions-only").RequireSuccess()
	target, headers := f.target.channelIn(f.vhost), object{"x-deduplication-header": "key"}
	target.publish("", "jobs", headers, "new")
	source.publish("", "jobs", headers, "old")
	f.startMigration().RequireSuccess()
	require.Equal(t, []string{"new", "old"}, target.drain("jobs"), "bodies")
}

func TestMigrateContinuesDeathCounts(t *testing.T) {
	t.Parallel()
	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	source.declare("jobs", amqp.Table{"x-dead-letter-exchange": "amq.direct"})
	source.bind("amq.direct", "jobs", "jobs", nil)
	getMessage := func(ch *channel) (d amqp.Delivery) {
		testutil.WaitUntil(t, "jobs has a message", func() bool {
			var ok bool
			var err error
			d, ok, err = ch.Get("jobs", false)
			require.NoError(t, err)
			return ok
		})
		return d
	}
	source.publish("", "jobs", nil, "rejected")
	for range 2 {
		require.NoError(t, getMessage(source).Reject(false))
	}
	d := getMessage(source)
	source.publish("", "jobs", d.Headers, "republished")
	require.NoError(t, d.Reject(false))
	testutil.WaitUntil(t, "both are ready", func() bool {
		status, err := source.QueueDeclarePassive("jobs", false, false, false, false, nil)
		return err == nil && status.Messages == 2
	})
	f.startMigration().RequireSuccess()

	f.target.Restart()
	target := f.target.channelIn(f.vhost)
	target.publish("", "jobs", d.Headers, "republished in Sett")
	for range 3 {
		require.NoError(t, getMessage(target).Reject(false))
	}
	deathCounts := map[string]any{}
	for range 3 {
		d := getMessage(target)
		deathCounts[string(d.Body)] = d.Headers["x-death"].([]any)[0].(amqp.Table)["count"]
	}
	require.Equal(t, map[string]any{"rejected": int64(4), "republished": int64(1), "republished in Sett": int64(1)}, deathCounts, "counts")
}

func TestMigrateReportsMessagesInADelayedExchange(t *testing.T) {
	t.Parallel()
	from, to, migrate := startPair(t)
	ch := from.channel()
	ch.declareQueue("jobs")
	require.NoError(t, ch.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	ch.publish("later", "", object{"x-delay": 3_600_000}, "1")
	to.assertFails(migrate, "exchange 'later'", "1 delayed message")
}

// policyEntries has a valid entry for each policy key of RabbitMQ 4.2.
var policyEntries = []string{
	`"alternate-exchange": "a"`, `"consumer-timeout": 600000`, `"dead-letter-exchange": "d"`, `"dead-letter-routing-key": "k"`,
	`"dead-letter-strategy": "at-least-once"`, `"message-ttl": 600000`, `"expires": 6000000`, `"max-length": 9`, `"max-length-bytes": 99`,
	`"max-in-memory-length": 9`, `"max-in-memory-bytes": 99`, `"queue-mode": "lazy"`, `"queue-version": 2`, `"overflow": "reject-publish"`,
	`"delivery-limit": 2`, `"max-age": "1D"`, `"stream-max-segment-size-bytes": 9000`, `"stream-filter-size-bytes": 32`,
	`"queue-leader-locator": "balanced"`, `"initial-cluster-size": 1`, `"target-group-size": 1`,
}

// listAppliedPolicies returns the policy of each queue and exchange, without the suffix of a copy.
func listAppliedPolicies(b *server, vhost string) map[string]string {
	applied := map[string]string{}
	for _, collection := range []string{"queues", "exchanges"} {
		listing := callManagement(b, http.MethodGet, collection+"/"+vhost+"?disable_stats=true", "")
		for _, item := range decode[[]struct{ Name, Policy string }](b.T, listing) {
			if item.Name != "" && !strings.HasPrefix(item.Name, "amq.") {
				applied[item.Name], _, _ = strings.Cut(item.Policy, " (")
			}
		}
	}
	return applied
}

func TestImportAppliesTheSamePoliciesAsRabbitMQ(t *testing.T) {
	skipWithoutRabbitMQ(t)
	t.Parallel()
	applyTos := []string{"all", "queues", "classic_queues", "quorum_queues", "exchanges", "streams"}
	const format = `{"pattern": %q, "apply-to": %q, "priority": %d, "definition": {%s}}`
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }

	var policySets [][]string
	for _, entry := range policyEntries {
		for _, applyTo := range applyTos {
			policySets = append(policySets, []string{fmt.Sprintf(format, ".", applyTo, 1, entry)})
		}
	}
	for range 100 {
		var set []string
		for range 4 {
			entries := slices.Compact([]string{pick(policyEntries...), pick(policyEntries...)})
			pattern := pick(".", "^a", `^(?!a\.).*`, "c$|x$", `^\w\.q`)
			set = append(set, fmt.Sprintf(format, pattern, pick(applyTos...), random.IntN(2), strings.Join(entries, ",")))
		}
		policySets = append(policySets, set)
	}

	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	for _, prefix := range []string{"a.", "b."} {
		source.declareQueue(prefix + "classic")
		source.declare(prefix+"quorum", amqp.Table{"x-queue-type": "quorum"})
		source.declareExchange(prefix+"x", "fanout")
	}
	f.callSource(http.MethodPut, "policies", "lowest", fmt.Sprintf(format, ".", "all", -1, `"alternate-exchange": "b"`))
	for _, set := range policySets {
		for i, policy := range set {
			f.callSource(http.MethodPut, "policies", fmt.Sprint("p", i), policy)
		}
		f.startMigration("--definitions-only", "--skip-unsupported").RequireSuccess()
		require.Equal(t, listAppliedPolicies(f.source, f.vhost), listAppliedPolicies(f.target, f.vhost), fmt.Sprint("applied policies of ", set))
		callManagement(f.target, http.MethodDelete, "vhosts/"+f.vhost, "")
	}
}

func TestMigrateFindsEqualSettingsUnderOperatorPolicies(t *testing.T) {
	skipWithoutRabbitMQ(t)
	t.Parallel()
	f := newMigrationFixture(t)
	source := f.source.channelIn(f.vhost)
	const format = `{"pattern": %q, "apply-to": "queues", "priority": %d, "definition": {%s}}`
	f.callSource(http.MethodPut, "policies", "p", fmt.Sprintf(format, "^a", 0, `"max-length": 5, "message-ttl": 900000, "overflow": "drop-head"`))
	f.callSource(http.MethodPut, "operator-policies", "low", fmt.Sprintf(format, ".", 0, `"max-length": 7, "message-ttl": 800000, "overflow": "reject-publish"`))
	f.callSource(http.MethodPut, "operator-policies", "high", fmt.Sprintf(format, "^b", 1, `"delivery-limit": 3`))
	for _, queue := range []string{"a.classic", "a.quorum", "b.classic", "b.quorum"} {
		source.declare(queue, amqp.Table{"x-queue-type": queue[len("a."):], "x-overflow": "drop-head"})
		source.publish("", queue, nil, "1")
	}
	testutil.RequireContainsAll(t, f.startMigration("--skip-unsupported").RequireSuccess(), "moved 4 messages")
	f.assertNoLeftovers()
}
