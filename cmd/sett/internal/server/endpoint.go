package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/settmq/sett/cluster"
)

// An endpoint is an enabled address flag and, after openListeners, its listener.
type endpoint struct {
	listenerSpec
	protocolID cluster.Protocol
	flagValue  string
	address    *net.TCPAddr
	listener   net.Listener
}

func (e *endpoint) String() string { return "--" + e.flag + " " + e.flagValue }

func isEnabled(address string) bool { return address != "" && address != "off" }

// CheckListeners returns an error if every address is disabled, or if the TLS files are missing for a
// TLS address or given without one.
func (c *Config) CheckListeners() error {
	var tlsFlags []string
	var hasListener, hasTLSListener bool
	for _, p := range listProtocols() {
		for _, spec := range p.listeners {
			if spec.isTLS {
				tlsFlags = append(tlsFlags, "--"+spec.flag)
			}
			if isEnabled(spec.getAddress(c.Addresses)) {
				hasListener = true
				hasTLSListener = hasTLSListener || spec.isTLS
			}
		}
	}
	switch {
	case !hasListener:
		return errors.New("every listener is off")
	case hasTLSListener && (c.TLSCertFile == "" || c.TLSKeyFile == ""):
		return fmt.Errorf("%s need --tls-cert and --tls-key", strings.Join(tlsFlags, " and "))
	case !hasTLSListener && (c.TLSCertFile != "" || c.TLSKeyFile != ""):
		return fmt.Errorf("--tls-cert and --tls-key do nothing without %s", strings.Join(tlsFlags, " or "))
	}
	return nil
}

// resolveEndpoints returns an endpoint for each enabled address, in the order of s.protocols.
func (s *server) resolveEndpoints() (endpoints []*endpoint, err error) {
	for _, p := range s.protocols {
		for _, spec := range p.listeners {
			e := &endpoint{listenerSpec: spec, protocolID: p.id, flagValue: spec.getAddress(s.Addresses)}
			if !isEnabled(e.flagValue) {
				continue
			}
			if e.address, err = net.ResolveTCPAddr("tcp", e.flagValue); err != nil {
				return nil, fmt.Errorf("%s is not a HOST:PORT to listen on: %w", e, err)
			}
			endpoints = append(endpoints, e)
		}
	}
	return endpoints, nil
}

// checkRemoteLogin returns an error if an endpoint is not on loopback while the only account is guest,
// which can log in only from loopback.
func (s *server) checkRemoteLogin(hasOnlyGuest bool) error {
	for _, e := range s.endpoints {
		if hasOnlyGuest && !e.address.IP.IsLoopback() {
			return fmt.Errorf("%s can be reached from other machines, where the only account, guest, cannot log in: "+
				"start with --admin-user and --admin-password", e)
		}
	}
	return nil
}

// openListeners opens the listener of every endpoint. On error it leaves none open.
func (s *server) openListeners() error {
	for _, e := range s.endpoints {
		listener, err := net.ListenTCP("tcp", e.address)
		if opErr, ok := errors.AsType[*net.OpError](err); ok {
			err = opErr.Err // the wrapper would repeat the address
		}
		if err != nil {
			s.closeListeners()
			return fmt.Errorf("cannot listen on %s: %w", e, err)
		}
		e.listener = limitedListener{listener, s.limiter}
		if e.isTLS {
			e.listener = tls.NewListener(e.listener, s.certificate.newTLSConfig(e.alpnProtocols))
		}
	}
	return nil
}

func (s *server) closeListeners() {
	for _, e := range s.endpoints {
		if e.listener != nil {
			_ = e.listener.Close() // fails only if it is already closed
		}
	}
}
