package e2e

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

func via(n *broker.Node) *server { return &server{n.Broker} }

func TestFailoverKeepsDurableState(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	leader := c.WaitUntilHealthy()
	b := via(c.Without(leader)[0])
	b.Pipe("secret\n", "user", "add", "app", "--tags", "monitoring")
	b.declareQueue("jobs")
	b.bind("amq.topic", "jobs", "job.*", nil)
	b.expect(201, "POST", "/v1/queues/jobs/messages?idempotency_key=k", "tried")
	b.expect(201, "POST", "/v1/queues/jobs/messages?persistent=false", "transient")
	b.expect(201, "POST", "/v1/queues/jobs/messages?delay=1h", "later")
	b.settle("nack", "jobs", b.poll("jobs", "max=1")...)
	old := b.poll("jobs", "max=1")[0]
	closed := b.channel().NotifyClose(make(chan *amqp.Error, 1))

	leader.Kill()
	require.True(t, testutil.Receive(t, closed) != nil, "the connection is lost")
	c.WaitForLeader(c.Without(leader)...)
	require.Equal(t, counts{Ready: 1, Delayed: 1}, b.getCounts("jobs"), "counts")
	b.as("app", "secret").expect(200, "GET", "/api/cluster", nil)
	testutil.RequireContainsAll(t, b.expect(200, "POST", "/v1/queues/jobs/messages?idempotency_key=k", "tried"), `"duplicate":true`)
	again := b.poll("jobs", "max=1")[0]
	require.Equal(t, []any{"tried", 2, true}, []any{again.Body, again.Attempt, again.Redelivered}, "the message")
	testutil.RequireContainsAll(t, b.expect(409, "POST", "/v1/queues/jobs/ack", object{"receipts": []string{old.Receipt}}), "lease_lost")
	b.settle("ack", "jobs", again)
	b.publish("amq.topic", "job.new", nil, "routed")
	require.Equal(t, []string{"routed"}, b.drain("jobs"), "routed")

	testutil.WaitUntil(t, "the status shows the loss", func() bool { return strings.Contains(b.runCommand("cluster status"), "away") })
	testutil.RequireContainsAll(t, b.runCommand("cluster status"), "The loss of one more node may stop the broker.")
	testutil.RequireContainsAll(t, b.expect(200, "GET", "/metrics", nil), "sett_cluster_tolerance 0", `sett_cluster_member_reachable{member="`+leader.Name+`"} 0`)
}

func TestWithoutAMajorityNothingIsServed(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	leader := c.WaitUntilHealthy()
	b := via(leader)
	b.declareQueue("jobs")
	closed := b.channel().NotifyClose(make(chan *amqp.Error, 1))
	poll := b.postAsync("/v1/queues/jobs/consume", nil)
	b.waitForCounts("jobs", counts{Consumers: 1})

	followers := c.Without(leader)
	for _, n := range followers {
		n.Kill()
	}
	require.Equal(t, amqp.ConnectionForced, testutil.Receive(t, closed).Code, "the close")
	testutil.Receive(t, poll).requireStatus(t, 503)
	leader.WaitForLog("no longer leading")
	testutil.WaitUntil(t, "the node has found out why", func() bool {
		return strings.Contains(b.request("GET", "/readyz", nil).body, "needs 2 nodes")
	})
	testutil.RequireContainsAll(t, b.expect(503, "POST", "/v1/queues/jobs/messages", "x"), `"code":"unavailable"`, "needs 2 nodes")
	b.expect(503, "GET", "/readyz", nil)
	b.expect(200, "GET", "/healthz", nil)
	testutil.RequireContainsAll(t, b.expect(200, "GET", "/", nil), "<html")
	b.assertFails("cluster status", "has no leader")
	_, err := amqp.Dial(b.URL("amqp"))
	testutil.RequireContainsAll(t, err.Error(), "320", "has no leader")

	followers[0].Restart()
	c.WaitForLeader(leader, followers[0])
	require.Equal(t, counts{}, b.getCounts("jobs"), "counts")
}

func TestFollowerKeepsItsClientsAddressAndTLS(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	trust := writeCertificate(t, cert, key)
	c := broker.StartCluster(t, "--amqps", "127.0.0.1:0", "--https", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key)
	b := via(c.Without(c.WaitUntilHealthy())[0])
	conn, err := amqp.DialTLS(b.URL("amqps"), trust)
	require.NoError(t, err)
	defer conn.Close()
	testutil.RequireContainsAll(t, b.expect(200, "GET", "/api/connections", nil), `"ssl":true`, conn.LocalAddr().String()+" -> "+b.Address["amqps"])

	secure := &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: true}
	defer secure.CloseIdleConnections()
	response, err := (&http.Client{Transport: secure}).Get(b.URL("https") + "/v1/queues")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, "HTTP/2.0 200 OK", response.Proto+" "+response.Status, "over TLS")
}

func TestNodeShutdownClosesClientsGracefully(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	via(c.WaitUntilHealthy()).declareQueue("jobs")
	via(c.Nodes[0]).declareQueue("idle")
	via(c.Nodes[0]).publish("", "jobs", nil, "taken", "untouched")
	for _, stopping := range []func(leader *broker.Node) *broker.Node{
		func(leader *broker.Node) *broker.Node { return c.Without(leader)[0] },
		func(leader *broker.Node) *broker.Node { return leader },
	} {
		leader := c.WaitUntilHealthy()
		n := stopping(leader)
		b, other := via(n), via(c.Without(n)[0])
		ch := b.channel()
		closed := ch.NotifyClose(make(chan *amqp.Error, 1))
		testutil.Receive(t, ch.consume("jobs", 1))
		poll := b.postAsync("/v1/queues/idle/consume", nil)
		b.waitForCounts("idle", counts{Consumers: 1})

		n.Signal(syscall.SIGTERM)
		require.Equal(t, amqp.ConnectionForced, testutil.Receive(t, closed).Code, "the close")
		testutil.RequireContainsAll(t, testutil.Receive(t, poll).requireStatus(t, 503), map[bool]string{false: "shutting down", true: "leader is changing"}[n == leader])
		n.RequireSuccess()
		c.WaitForLeader(c.Without(n)...)
		other.waitForCounts("jobs", counts{Ready: 2})
		n.Restart()
	}
	both := via(c.WaitUntilHealthy()).poll("jobs", "max=2")
	require.Equal(t, []bool{true, false}, []bool{both[0].Redelivered, both[1].Redelivered}, "redelivered")
}

func TestRelayRequeuesWhenAFollowerIsUnreachable(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	leader := c.WaitUntilHealthy()
	follower := c.Without(leader)[0]
	via(leader).declareQueue("jobs")
	via(leader).publish("", "jobs", nil, "held")
	testutil.Receive(t, via(follower).channel().consume("jobs", 1))
	follower.Signal(syscall.SIGSTOP)
	defer follower.Kill()
	via(leader).waitForCounts("jobs", counts{Ready: 1})
}

func TestClusterPortRejectsUnauthenticatedPeers(t *testing.T) {
	t.Parallel()
	n := broker.NewCluster(t, 3).Nodes[0]
	n.Start()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	writeCertificate(t, cert, key)
	own, err := tls.LoadX509KeyPair(cert, key)
	require.NoError(t, err)
	for _, wrap := range []func(net.Conn) net.Conn{
		func(plain net.Conn) net.Conn { return plain },
		func(plain net.Conn) net.Conn { return tls.Client(plain, &tls.Config{InsecureSkipVerify: true}) },
		func(plain net.Conn) net.Conn {
			offer := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }
			return tls.Client(plain, &tls.Config{InsecureSkipVerify: true, GetClientCertificate: offer})
		},
	} {
		plain, err := net.Dial("tcp", n.Address["cluster"])
		require.NoError(t, err)
		conn := wrap(plain)
		_, _ = io.WriteString(conn, "\x00\x13"+`{"purpose":"probe"}`) // the refusal may come first
		got, _ := io.ReadAll(conn)
		require.Equal(t, "", string(got), "what it is told")
		_ = conn.Close()
	}
	testutil.RequireContainsAll(t, via(n).expect(503, "GET", "/readyz", nil), "waiting for its peers")
}

func TestStepDownSkipsAnUnreachableFollower(t *testing.T) {
	t.Parallel()
	c := broker.StartCluster(t)
	for silent := range 2 {
		leader := c.WaitUntilHealthy()
		followers := c.Without(leader)
		followers[silent].Signal(syscall.SIGSTOP)
		via(leader).expect(202, "POST", "/api/cluster/step-down", nil)
		c.WaitForLeader(followers[1-silent])
		followers[silent].Signal(syscall.SIGCONT)
	}
}
