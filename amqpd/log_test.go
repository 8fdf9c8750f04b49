package amqpd_test

import (
	"strings"
	"testing"

	"github.com/settmq/sett/amqpd/wire"
)

func TestLogHasTheCloseReasonAndNoSecret(t *testing.T) {
	f, _ := startParallel(t)
	for _, c := range []struct{ mechanism, response, logged string }{
		{"PLAIN", "\x00app\x00" + password + "!", `user=app vhost="" reason="ACCESS_REFUSED - Login was refused`},
		{"PLAIN", "\x00" + password + "\x00app", `user="" vhost="" reason="ACCESS_REFUSED - Login was refused`},
		{"PLAIN", password, "the PLAIN response is malformed"},
		{"AMQPLAIN", password, "the AMQPLAIN response is malformed"},
	} {
		l, p := newAppLogin(), f.dial()
		l.start.Mechanism, l.start.Response = c.mechanism, c.response
		p.send(l.bytes())
		f.waitForLog(c.logged)
		p.Close()
	}

	p := f.connectPeer(newAppLogin())
	p.send(encodeMethods(0, &wire.ConnectionUpdateSecret{NewSecret: password}), encodePublish(1, "q", password))
	p.exchangeMethod(&wire.BasicGet{Queue: "q\x1b[2J"}, "connection.update-secret-ok channel.close:404")
	f.waitForLog(`channel=1 user=app vhost=/ reason="NOT_FOUND - no queue 'q\x1b[2J' in vhost '/'"`)
	p.Close()
	f.waitForLog("remote=" + p.LocalAddr().String() + ` user=app vhost=/ reason="the client hung up without closing"`)

	f.connectPeer(newAppLogin()).send(encodeMethods(0, &newAppLogin().start))
	f.waitForLog("CHANNEL_ERROR - unexpected method connection.start-ok on channel 0")

	if log := f.log.String(); strings.Contains(log, password) {
		t.Fatalf("the log has the password:\n%s", log)
	}
}
