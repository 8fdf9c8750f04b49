package amqpd_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/spec"
)

// A guardedMethod acts on queue q or exchanges x and y, which exist, or on one named new.
type guardedMethod struct {
	name      string
	frames    []byte
	needs     []string // each a right and a name
	answer    string
	elsewhere string // the answer in an empty virtual host, if it is another
}

func listGuardedMethods() []guardedMethod {
	const missing = "channel.close:404"
	publishTo := func(exchange string) []byte {
		return wire.AppendContentHeader(encodeMethods(1, &wire.BasicPublish{Exchange: exchange, RoutingKey: "q"}), 1, 0, []byte{0, 0})
	}
	after := encodeMethods(1, &wire.BasicQos{})
	return []guardedMethod{
		{"exchange.declare", encodeMethods(1, &wire.ExchangeDeclare{Exchange: "new", Type: "direct"}), []string{"configure new"}, "exchange.declare-ok", ""},
		{
			"exchange.declare with an alternate",
			encodeMethods(1, &wire.ExchangeDeclare{Exchange: "new", Type: "direct", Arguments: field.Table{"alternate-exchange": "x"}}),
			[]string{"configure new", "read new", "write x"}, "exchange.declare-ok", "",
		},
		{"exchange.delete", encodeMethods(1, &wire.ExchangeDelete{Exchange: "x"}), []string{"configure x"}, "exchange.delete-ok", ""},
		{"exchange.bind", encodeMethods(1, &wire.ExchangeBind{Source: "y", Destination: "x"}), []string{"read y", "write x"}, "exchange.bind-ok", missing},
		{"exchange.unbind", encodeMethods(1, &wire.ExchangeUnbind{Source: "x", Destination: "y"}), []string{"read x", "write y"}, "exchange.unbind-ok", ""},
		{"queue.declare", encodeMethods(1, &wire.QueueDeclare{Queue: "new"}), []string{"configure new"}, "queue.declare-ok", ""},
		{"queue.declare unnamed", encodeMethods(1, &wire.QueueDeclare{}), []string{"configure amq.gen-.*"}, "queue.declare-ok", ""},
		{
			"queue.declare with dead letters",
			encodeMethods(1, &wire.QueueDeclare{Queue: "new", Arguments: field.Table{"x-dead-letter-exchange": "x"}}),
			[]string{"configure new", "read new", "write x"}, "queue.declare-ok", "",
		},
		{"queue.delete", encodeMethods(1, &wire.QueueDelete{Queue: "q"}), []string{"configure q"}, "queue.delete-ok", ""},
		{"queue.bind", encodeMethods(1, &wire.QueueBind{Queue: "q", Exchange: "y"}), []string{"write q", "read y"}, "queue.bind-ok", missing},
		{"queue.unbind", encodeMethods(1, &wire.QueueUnbind{Queue: "q", Exchange: "x", RoutingKey: "q"}), []string{"write q", "read x"}, "queue.unbind-ok", ""},
		{"queue.purge", encodeMethods(1, &wire.QueuePurge{Queue: "q"}), []string{"read q"}, "queue.purge-ok", missing},
		{"basic.get", encodeMethods(1, &wire.BasicGet{Queue: "q", NoAck: true}), []string{"read q"}, "basic.get-ok", missing},
		{"basic.consume", encodeMethods(1, &wire.BasicConsume{Queue: "q", NoAck: true}), []string{"read q"}, "basic.consume-ok", missing},
		{"basic.publish", slices.Concat(publishTo("x"), after), []string{"write x"}, "basic.qos-ok", missing},
		{"basic.publish to a queue", slices.Concat(publishTo(""), after), []string{"write amq.default"}, "basic.qos-ok", ""},
		{
			"basic.publish in a transaction", slices.Concat(encodeMethods(1, &wire.TxSelect{}), publishTo("x"), encodeMethods(1, &wire.TxCommit{})),
			[]string{"write x"}, "tx.commit-ok", missing,
		},
	}
}

// newPermission gives exactly the rights listed.
func newPermission(name, vhost string, rights []string) access.Permission {
	pattern := func(right string) string {
		var names []string
		for _, r := range rights {
			if resource, ok := strings.CutPrefix(r, right+" "); ok {
				names = append(names, "^"+resource+"$")
			}
		}
		return strings.Join(names, "|")
	}
	return access.Permission{User: name, VHost: vhost, Configure: pattern("configure"), Write: pattern("write"), Read: pattern("read")}
}

// try sends the method as a user.
func (m guardedMethod) try(f *fixture, l *login, expected string) {
	f.t.Helper()
	p := f.connectPeer(l)
	p.send(m.frames)
	if m.answer == "tx.commit-ok" {
		p.expect("tx.select-ok")
	}
	p.expect(expected)
	p.Close()
}

func TestEveryGuardedMethod(t *testing.T) {
	t.Parallel()
	for _, m := range listGuardedMethods() {
		t.Run(m.name, func(t *testing.T) {
			f := startFixture(t)
			owner := f.connect()
			owner.declareExchange("x", "direct", nil)
			owner.declareExchange("y", "direct", nil)
			owner.declareBoundQueue("q", "x", "q", nil)
			require.NoError(t, owner.ExchangeBind("y", "", "x", false, nil))
			owner.publishBodies("q", "secret")
			owner.assertReadyCount("q", 1)
			vhost, err := f.broker.VHost("/")
			require.NoError(t, err)
			state := func() []int {
				return []int{len(vhost.Exchanges()), len(vhost.Queues()), len(vhost.Bindings()), int(f.getQueue("q").Ready)}
			}
			before := state()

			// Nobody: before a login, after a refused one, and before a virtual host is open.
			app, wrong := newAppLogin(), newLogin("nobody", "/")
			for _, c := range []struct {
				sent     []byte
				expected string
			}{
				{nil, "connection.close:505"},
				{encodeMethods(0, &wrong.start, &app.tune, &app.open), "connection.close:403"},
				{encodeMethods(0, &app.start, &app.tune), "connection.tune connection.close:505"},
			} {
				p := f.dial()
				p.send([]byte(wire.ProtocolHeader), c.sent, m.frames)
				p.expect("connection.start " + c.expected)
				p.closeWrite()
				p.expectEOF()
			}

			// A user who lacks just one of the rights.
			for i := range m.needs {
				require.NoError(t, grant(f.broker, newPermission("limited", "/", slices.Delete(slices.Clone(m.needs), i, i+1))))
				m.try(f, newLogin("limited", "/"), "channel.close:403")
			}

			// A user who has them all, but in another virtual host.
			_, err = f.broker.PutVHost(spec.VHost{Name: "other"})
			require.NoError(t, err)
			require.NoError(t, grant(f.broker, newPermission("stranger", "other", m.needs)))
			p := f.dial()
			p.send(newLogin("stranger", "/").bytes(), m.frames)
			p.expect("connection.start connection.tune connection.close:530")
			p.Close()
			m.try(f, newLogin("stranger", "other"), cmp.Or(m.elsewhere, m.answer))
			require.Equal(t, before, state(), "exchanges, queues, bindings and messages")

			require.NoError(t, grant(f.broker, newPermission("limited", "/", m.needs)))
			m.try(f, newLogin("limited", "/"), m.answer)
			require.False(t, slices.Equal(state(), before), "the permitted call has changed something")
		})
	}
}

func TestLosingAccessEndsOpenConnections(t *testing.T) {
	t.Parallel()
	for name, revoke := range map[string]func(*core.Broker) error{
		"user": func(b *core.Broker) error {
			return b.ChangeUsers(func(d *access.Directory) error { return d.DeleteUser(user) })
		},
		"permission": func(b *core.Broker) error {
			return b.ChangeUsers(func(d *access.Directory) error { return d.ClearPermission(user, "/") })
		},
		"vhost": func(b *core.Broker) error { return b.DeleteVHost("/") },
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t)
			p := f.connectPeer(newAppLogin())
			require.NoError(t, revoke(f.broker))
			p.expect("connection.close:320")
			p.Close()
			f.waitForConnections(0)
		})
	}
}

func TestNarrowedPermissionAppliesToOpenChannels(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	require.NoError(t, grant(f.broker, newPermission("worker", "/", []string{"read q", "write amq.default"})))
	p := f.connectPeer(newLogin("worker", "/"))
	p.send(encodePublish(1, "q", "allowed"))
	p.exchangeMethod(&wire.BasicConsume{Queue: "q", NoAck: true}, "basic.consume-ok basic.deliver")

	require.NoError(t, grant(f.broker, newPermission("worker", "/", nil)))
	p.expect("basic.cancel")
	p.send(encodePublish(1, "q", "to the same address"))
	p.expect("channel.close:403")
	c.assertReadyCount("q", 0)
}

func TestUserIDMustBeTheUsers(t *testing.T) {
	f, c := startParallel(t)
	c.declare("q", nil)
	p := f.connectPeer(newAppLogin())
	p.send(encodePublishHeader(1, "q", 0, props.Properties{UserID: user}), encodePublishHeader(1, "q", 0, props.Properties{UserID: "boss"}))
	p.expect("channel.close:406")
	require.Equal(t, user, c.getMessage("q").UserId, "user_id")
	c.assertReadyCount("q", 0)

	require.NoError(t, f.broker.ChangeUsers(func(d *access.Directory) error {
		_, err := d.PutUser(access.UserChange{Name: user, Tags: &[]string{access.Impersonator}})
		return err
	}))
	f.connectPeer(newAppLogin()).send(encodePublishHeader(1, "q", 0, props.Properties{UserID: "boss"}))
	require.Equal(t, "boss", c.getMessage("q").UserId, "user_id of an impersonator")
}
