package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// writeCertificate makes a self-signed pair for loopback, and returns a client's trust in it.
func writeCertificate(t *testing.T, certFile, keyFile string) *tls.Config {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)

	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	require.NoError(t, os.WriteFile(certFile, certPEM, 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &tls.Config{RootCAs: roots}
}

func TestTLSWithANewCertificateOnSIGHUP(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	trust := writeCertificate(t, cert, key)
	b := startBroker(t, "--amqps", "127.0.0.1:0", "--https", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key)
	connect := func() *amqp.Connection {
		t.Helper()
		b.Sett("list", "queues", "--url", b.URL("https"), "--ca-cert", cert)
		conn, err := amqp.DialTLS(b.URL("amqps"), trust)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	before := connect()
	b.Command(nil, "list", "queues", "--url", b.URL("https")).RequireFailure("certificate")

	trust = writeCertificate(t, cert, key)
	b.Signal(syscall.SIGHUP)
	b.WaitForLog("certificate reloaded")
	connect()

	require.NoError(t, os.WriteFile(key, []byte("half written"), 0o600))
	b.Signal(syscall.SIGHUP)
	b.WaitForLog("keeping the old certificate")
	connect()

	_, err := before.Channel()
	require.NoError(t, err)
}
