package amqpd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/field"
)

// handshakeFrameMax bounds the memory that an unauthenticated client can use.
// It is RabbitMQ's limit.
const handshakeFrameMax = 8<<10 + wire.FrameOverhead

// negotiatedParams are the results of the handshake.
type negotiatedParams struct {
	user, vhost, mechanism string
	clientProperties       field.Table
	frameMax, channelMax   int
	heartbeat              time.Duration
	connectedAt            time.Time
}

func (t *negotiatedParams) supports(capability string) bool {
	capabilities, _ := t.clientProperties["capabilities"].(field.Table)
	return capabilities[capability] == true
}

func (c *connection) handshake() error {
	err := c.negotiate()
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.Canceled) {
		return cmp.Or(context.Cause(c.ended), fmt.Errorf("no handshake within %v", c.server.config.HandshakeTimeout))
	}
	if err != nil {
		return err
	}
	_ = c.SetDeadline(time.Time{})
	c.heartbeat.start(c)
	return context.Cause(c.ended)
}

func (c *connection) negotiate() error {
	if err := c.checkProtocol(); err != nil {
		return err
	}
	start, err := c.exchangeMethod[*wire.ConnectionStartOk](c.server.newStartMethod())
	if err != nil {
		return err
	}
	c.params.clientProperties, c.params.mechanism = start.ClientProperties, start.Mechanism
	identity, err := c.login(start.Mechanism, start.Response)
	if err != nil {
		return err
	}

	tune, err := c.exchangeMethod[*wire.ConnectionTuneOk](&wire.ConnectionTune{ChannelMax: channelMax, FrameMax: frameMax, Heartbeat: proposedHeartbeat})
	if err != nil {
		return err
	}
	if err := c.params.tune(tune); err != nil {
		return withMethodID(err, wire.ConnectionTuneOkID)
	}
	c.out.frameMax = c.params.frameMax

	open, err := c.exchangeMethod[*wire.ConnectionOpen](nil)
	if err != nil {
		return err
	}
	if err := c.openVHost(identity, open.VirtualHost); err != nil {
		return withMethodID(notAllowed.errorf("%v", err), wire.ConnectionOpenID)
	}
	c.out.send(c.batch, 0, &wire.ConnectionOpenOk{})
	return nil
}

// checkProtocol reads the protocol header, and answers an unsupported one with that of 0-9-1.
func (c *connection) checkProtocol() error {
	for len(c.in.unread) < len(wire.ProtocolHeader) {
		if err := c.in.readUnpooled(); err != nil {
			return err
		}
	}
	header := string(c.in.unread[:len(wire.ProtocolHeader)])
	c.in.unread = c.in.unread[len(header):]
	if header != wire.ProtocolHeader && header != "AMQP\x01\x01\x00\x09" { // the second is AMQP 0-9's header
		_, _ = c.Write([]byte(wire.ProtocolHeader))
		return fmt.Errorf("the client does not speak AMQP 0-9-1: it began with %q", header)
	}
	return nil
}

// exchangeMethod sends request, unless it is nil, and reads the Response that must follow.
func (c *connection) exchangeMethod[Response wire.Method](request wire.Method) (response Response, err error) {
	if request != nil {
		c.out.send(nil, 0, request)
		c.out.Flush(0)
	}
	f, err := c.readFrame(handshakeFrameMax)
	for err == nil && f.Type == wire.FrameHeartbeat {
		f, err = c.readFrame(handshakeFrameMax)
	}
	if err != nil {
		return response, err
	}
	if f.Type != wire.FrameMethod || f.Channel != 0 {
		return response, unexpectedFrame.errorf("expected %v on channel 0", response.ID())
	}
	method, err := wire.DecodeMethod(f.Payload)
	if err != nil {
		return response, err
	}
	if method.ID() == wire.ConnectionCloseID {
		return response, errClosedByPeer
	}
	response, ok := method.(Response)
	if !ok {
		return response, withMethodID(commandInvalid.errorf("expected %v, got %v", response.ID(), method.ID()), method.ID())
	}
	return response, nil
}

func (s *Server) newStartMethod() *wire.ConnectionStart {
	capabilities := field.Table{}
	for _, name := range []string{
		"authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify", "consumer_priorities",
		"direct_reply_to", "exchange_exchange_bindings", "per_consumer_qos", "publisher_confirms",
	} {
		capabilities[name] = true
	}
	return &wire.ConnectionStart{
		VersionMinor: 9, Mechanisms: "PLAIN AMQPLAIN", Locales: "en_US",
		ServerProperties: field.Table{
			"product": "Sett", "version": s.config.Version, "platform": runtime.Version(),
			"information": "Licensed under the Apache License 2.0", "capabilities": capabilities,
		},
	}
}

func (c *connection) login(mechanism, response string) (*access.Identity, error) {
	user, password, err := parseCredentials(mechanism, response)
	if err != nil {
		return nil, withMethodID(err, wire.ConnectionStartOkID)
	}
	remote, _ := c.RemoteAddr().(*net.TCPAddr)
	local := remote != nil && remote.IP.IsLoopback()
	identity, err := c.broker.Users().Login(c.ended, user, password, local)
	if _, known := c.broker.Users().User(user); known { // any other name may be a misplaced password, not for the log
		c.params.user = user
	}
	if err == nil {
		return identity, nil
	}
	if errors.Is(err, access.ErrBusy) {
		return nil, resourceError.errorf("%v", err)
	}
	reason := "Login was refused using authentication mechanism " + mechanism + "."
	if user == access.Guest && !local {
		reason += " The user guest can connect only from the broker's own machine."
	}
	if !c.params.supports("authentication_failure_close") {
		return nil, errors.New(reason)
	}
	return nil, accessRefused.errorf("%s", reason)
}

func parseCredentials(mechanism, response string) (user, password string, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		if raw := field.Raw(response); raw.Validate() == nil {
			table := raw.Decode()
			user, _ = table["LOGIN"].(string)
			password, _ = table["PASSWORD"].(string)
			return user, password, nil
		}
	default:
		return "", "", commandInvalid.errorf("unknown authentication mechanism '%s'", mechanism)
	}
	return "", "", syntaxError.errorf("the %s response is malformed", mechanism)
}

// tune validates and stores the client's limits. Zero means no limit, and gets the server's.
func (t *negotiatedParams) tune(ok *wire.ConnectionTuneOk) error {
	t.frameMax, t.channelMax = cmp.Or(int(ok.FrameMax), frameMax), cmp.Or(int(ok.ChannelMax), channelMax)
	t.heartbeat = time.Duration(ok.Heartbeat) * time.Second
	if t.frameMax < wire.FrameMinSize || t.frameMax > frameMax {
		return notAllowed.errorf("negotiated frame_max = %d is not between %d and %d", t.frameMax, wire.FrameMinSize, frameMax)
	}
	if t.channelMax > channelMax {
		return notAllowed.errorf("negotiated channel_max = %d is higher than the maximum allowed value (%d)", t.channelMax, channelMax)
	}
	return nil
}

func (c *connection) openVHost(identity *access.Identity, vhost string) error {
	c.params.vhost, c.params.connectedAt = vhost, time.Now()
	client, err := c.broker.Connect(identity, vhost)
	if err != nil {
		return err
	}
	c.client, c.batch = client, &client.CallBatch
	return client.Register(c.RemoteAddr().String()+" -> "+c.LocalAddr().String(), c)
}
