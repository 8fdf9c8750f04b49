package e2e

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	t.Parallel()
	for command := range strings.FieldsSeq(`serve perf publish consume rpc move purge list declare bind unbind delete policy
		user vhost token reset-password export import migrate backup restore`) {
		testutil.RequireContainsAll(t, broker.Run(t, nil, nil, command, "--help").RequireSuccess(), "Example", " sett "+command)
	}
}

func TestTopologyByTheCommandLine(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.assertOutput("queue 'a/b' created", "declare queue a/b --ttl 1m --max-priority 3 --arg x-overflow=reject-publish")
	b.channel().declare("a/b", amqp.Table{"x-message-ttl": 60_000, "x-max-priority": 3, "x-overflow": "reject-publish"})
	b.assertOutput("queue 'a/b' unchanged", "declare queue a/b --ttl 60s --max-priority 3 --arg x-overflow=reject-publish")
	b.assertFails("declare queue a/b", "inequivalent")
	b.assertFails("declare queue c --arg colour", "NAME=VALUE")
	b.assertFails("declare queue c --dead-letter-queue nowhere", "--dead-letter-queue", "nowhere")

	require.Equal(t, object{"kind": "exchange", "name": "events", "result": "created"}, decode[object](t, b.runCommand("declare exchange events --type topic --json")), "JSON")
	b.runCommand("bind events amq.headers order.# --to-exchange")
	b.runCommand("bind amq.headers a/b --arg pages=3")
	b.runCommand("publish -x events order.paid routed -H pages=3")
	b.assertFails("delete queue a/b --if-empty", "not empty")
	b.assertFails("delete exchange events --if-unused", "in use")
	require.Equal(t, []string{"routed"}, b.drain("a/b"), "bodies")

	b.runCommand("unbind amq.headers a/b --arg pages=3")
	b.assertFails("publish -x events order.paid lost -H pages=3", "no queue is bound")
	b.assertOutput("exchange 'events' deleted", "delete exchange events")
	b.assertOutput("queue 'a/b' deleted", "delete queue a/b --if-empty")
	b.assertFails("delete queue a/b", "no queue 'a/b'")
}

func TestClosingAConnection(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	closed := b.channel().conn.NotifyClose(make(chan *amqp.Error, 1))
	b.Sett("delete", "connection", strings.TrimSpace(b.runCommand("list connections name -s")))
	require.Equal(t, amqp.ConnectionForced, testutil.Receive(t, closed).Code, "reply code")
}

func TestPolicyChangesAnExistingQueue(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.declareQueue("jobs")
	b.assertOutput("policy 'cap' created", "policy set cap ^jobs$ max-length=1 overflow=reject-publish")
	require.Equal(t, []string{`cap ^jobs$ all 0 {"max-length":1,"overflow":"reject-publish"}`}, parseRows(b.runCommand("policy list -s")), "policies")
	b.runCommand("publish jobs first")
	b.assertFails("publish jobs second", "full")
	b.assertFails("policy set odd .* colour=red", "colour")
	b.runCommand("policy delete cap")
	b.runCommand("publish jobs second")
}

func TestUsersAndVirtualHosts(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.runCommand("vhost add shop --description Shop")
	testutil.RequireContainsAll(t, b.runCommand("vhost list"), "shop", "Shop")
	b.runCommand("declare queue orders -p shop")
	b.Pipe("\ufefffirst secret\r\n", "user", "add", "app")
	b.assertFails("user add app", "exists already")
	b.assertFails("user add other", "password", "standard input")
	b.assertFails("user password nobody", "nobody")

	app := b.as("app", "first secret")
	app.assertFails("consume orders -p shop -w 0", "shop")
	b.runCommand("user grant app -p shop --read ^orders$")
	app.runCommand("consume orders -p shop -w 0")
	app.assertFails("publish orders x -p shop", "refused")
	b.runCommand("user grant app -p shop")
	app.runCommand("publish orders x -p shop")

	b.runCommand("user tags app monitoring management")
	b.Pipe("second secret", "user", "password", "app")
	require.Equal(t, []string{"app monitoring,management", "guest administrator"}, parseRows(b.runCommand("user list -s")), "users")
	app.assertFails("list queues -p shop", "refused")
	app = b.as("app", "second secret")
	app.runCommand("list queues -p shop")
	b.runCommand("user tags app")
	testutil.RequireContainsAll(t, parseRows(b.runCommand("user list -s"))[0], "app -")

	b.runCommand("user revoke app -p shop")
	app.assertFails("list queues -p shop", "shop")
	b.runCommand("user delete app")
	b.runCommand("vhost delete shop")
	require.Equal(t, []string{"guest", "/"}, parseRows(b.runCommand("user list name -s")+b.runCommand("vhost list name -s")), "what is left")
	require.False(t, strings.Contains(b.Stderr.String(), "secret"), "the log shows a password")
}

func TestTokens(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--log-level", "debug")
	b.runCommand("user add robot --no-password")
	b.runCommand("user grant robot")
	token := strings.TrimSpace(b.runCommand("token create robot --ttl 1h --description deploys"))
	nobody := b.as("nobody", "nothing")
	nobody.runCommand("declare queue jobs --token " + token)

	listed := strings.Fields(b.runCommand("token list -s"))
	require.Equal(t, []string{"robot", "deploys"}, listed[1:3], "user and description")
	require.True(t, listed[4] != "-", "it expires")
	b.assertFails("token create --ttl 0", "ttl", "zero")
	b.runCommand("token revoke " + listed[0])
	nobody.assertFails("list queues --token "+token, "refused the token")
	require.False(t, strings.Contains(b.Stderr.String(), token), "the log shows the token")
}

func TestResettingALostPassword(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--admin-user", "root", "--admin-password", "lost")
	b.as("root", "lost").runCommand("declare queue jobs")
	b.as("root", "lost").runCommand("publish jobs kept")
	reset := func(user, data string) *broker.Process {
		return broker.Run(t, strings.NewReader("found\n"), nil, "reset-password", user, "--data", data)
	}
	reset("root", b.Data).RequireFailure("another process")
	b.Kill()
	reset("root", t.TempDir()).RequireFailure("not a data directory")
	reset("admin", b.Data).RequireFailure("no user 'admin'", "root")
	reset("root", b.Data).RequireSuccess()

	b.Restart()
	b.as("root", "lost").assertFails("list queues", "refused")
	require.Equal(t, []string{"kept"}, b.as("root", "found").drain("jobs"), "bodies")
}

func TestRegainingALostAdministrator(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"user tags root monitoring", "user delete root"} {
		b := startBroker(t, "--admin-user", "root", "--admin-password", "old")
		b.as("root", "old").assertFails(loss, "last administrator")
		b.as("root", "old").Pipe("forgotten\n", "user", "add", "app", "--tags", "administrator")
		b.as("root", "old").runCommand(loss)
		b.Kill()
		broker.Run(t, strings.NewReader("new\n"), nil, "reset-password", "root", "--administrator", "--data", b.Data).RequireSuccess()
		b.Restart()
		testutil.RequireContainsAll(t, b.as("root", "new").runCommand("user list"), "root", "app")
	}
}

func TestAdminFlagThatComesTooLateIsPointedOut(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.Pipe("secret\n", "user", "add", "app", "--tags", "administrator")
	b.Flags = []string{"--admin-user", "root", "--admin-password", "late"}
	b.Restart()
	b.WaitForLog("has not replaced guest")
	b.runCommand("user delete guest")
	b.Restart()
	b.WaitForLog("--admin-user is ignored")
}
