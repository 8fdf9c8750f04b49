package peer

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"time"
)

const (
	certificateName  = "sett-cluster"
	alpnProtocol     = "sett-cluster/1"
	pbkdf2Iterations = 200_000 // the cost of each guess at the secret
)

// DeriveKey returns the key that all nodes with the same secret share. It is slow on purpose.
func DeriveKey(secret string) (ed25519.PrivateKey, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(certificateName), pbkdf2Iterations, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// NewTLSConfig returns the configuration for both ends of a connection. It presents a self-signed
// certificate for key, and trusts only that key.
func NewTLSConfig(key ed25519.PrivateKey) (*tls.Config, error) {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{certificateName}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{alpnProtocol}, ServerName: certificateName,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		ClientSessionCache: tls.NewLRUClientSessionCache(0), DynamicRecordSizingDisabled: true,
	}, nil
}
