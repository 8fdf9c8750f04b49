package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// A certificate is a TLS key pair that can be reloaded while the server runs.
type certificate struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

// load reads certFile and keyFile. On error, current is unchanged.
func (c *certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("cannot use --tls-cert %s with --tls-key %s: %w", c.certFile, c.keyFile, err)
	}
	c.current.Store(&pair)
	return nil
}

func (c *certificate) newTLSConfig(alpnProtocols []string) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     alpnProtocols,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
	}
}

// reloadOnSIGHUP reloads the key pair on each SIGHUP until stop is called. Without a certificate the signal is
// ignored.
func (c *certificate) reloadOnSIGHUP(log *slog.Logger) (stop func()) {
	signals, stopped := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-signals:
				c.reload(log)
			case <-stopped:
				return
			}
		}
	}()
	return func() { close(stopped) }
}

func (c *certificate) reload(log *slog.Logger) {
	if c.certFile == "" {
		return
	}
	if err := c.load(); err != nil {
		log.Error("keeping the old certificate", "error", err)
		return
	}
	log.Info("certificate reloaded", "file", c.certFile)
}
