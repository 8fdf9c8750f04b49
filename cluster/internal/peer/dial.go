package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"
)

// A ConfigMismatchError reports a node that is reachable, but configured differently from this one.
type ConfigMismatchError string

func (e ConfigMismatchError) Error() string { return string(e) }

// IsConfigMismatch reports whether err wraps a ConfigMismatchError.
func IsConfigMismatch(err error) bool {
	_, ok := errors.AsType[ConfigMismatchError](err)
	return ok
}

// A Dialer connects to other nodes.
type Dialer struct {
	TLS *tls.Config

	// DescribeSelf returns the values that each request carries. They change while the node runs.
	DescribeSelf func() (Identity, FeatureRange)

	// CheckFeatures returns an error if this node cannot work with a peer that has these versions.
	CheckFeatures func(FeatureRange) error
}

// Dial connects to address and performs the handshake, which is all that ctx covers. The caller
// closes the connection. A response that has arrived is returned even together with an error.
func (d Dialer) Dial(ctx context.Context, address string, request HandshakeRequest) (*tls.Conn, HandshakeResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	var response HandshakeResponse
	conn, err := (&tls.Dialer{Config: d.TLS}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, response, translateDialError(err)
	}
	request.From, request.FeatureRange = d.DescribeSelf()
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	err = WriteMessage(conn, request)
	if err == nil {
		err = ReadMessage(conn, &response)
	}
	if !stop() {
		err = translateDialError(ctx.Err())
	}
	if err == nil {
		err = d.checkResponse(address, request.From, response)
	}
	if err != nil {
		_ = conn.Close() // err has the cause
		return nil, response, err
	}
	return conn.(*tls.Conn), response, nil
}

// SendRequest is Dial for a purpose that needs nothing after the response.
func (d Dialer) SendRequest(ctx context.Context, address string, request HandshakeRequest) (HandshakeResponse, error) {
	conn, response, err := d.Dial(ctx, address, request)
	if err == nil {
		_ = conn.Close() // there is no unsent data
	}
	return response, err
}

func (d Dialer) checkResponse(address string, local Identity, response HandshakeResponse) error {
	if response.ID.Address() != address {
		return ConfigMismatchError("its --cluster-listen is " + response.ID.Address())
	}
	if response.Cluster != "" && local.Cluster != "" && response.Cluster != local.Cluster {
		return ConfigMismatchError("it belongs to another cluster")
	}
	if err := d.CheckFeatures(response.FeatureRange); err != nil {
		return err
	}
	if response.Rejection != "" {
		return errors.New(response.Rejection)
	}
	return nil
}

// translateDialError gives each kind of failure a stable text, without the local port, so that a
// repeated failure can be recognized and logged once.
func translateDialError(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return ConfigMismatchError("its --cluster-secret is not this node's")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return ConfigMismatchError("its address is not a node's --cluster-listen: no TLS handshake")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("it does not answer")
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr.Err
	}
	return fmt.Errorf("it cannot be reached: %w", err)
}
