// Package cli holds what the commands share: the connection flags (Connection, Scope), text and JSON output
// (Output), and file arguments. Start with connection.go.
package cli

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"

	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

// A Connection holds the flags of every command that calls a running broker.
type Connection struct {
	URL    string `env:"SETT_URL" group:"Connection" default:"http://guest:guest@127.0.0.1:15672" placeholder:"URL" help:"The broker's HTTP address and your account (default ${default}). A missing password is asked for."`
	Token  string `env:"SETT_TOKEN" group:"Connection" placeholder:"TOKEN" help:"Bearer token to use instead of the account."`
	CACert string `name:"ca-cert" env:"SETT_CA_CERT" group:"Connection" placeholder:"FILE" help:"PEM certificates to trust instead of the system's."`
	Output

	Broker *remote.Client `kong:"-"`
}

// AfterApply is kong's hook after parsing. It sets c.Broker.
func (c *Connection) AfterApply() (err error) {
	if c.Broker == nil { // kong calls the hook once for each level of embedding
		c.Broker, err = c.NewClient("--url", c.URL, c.Token)
	}
	return err
}

// NewClient returns a client for address, and prompts for a missing password. flag names the source of address
// in errors.
func (c *Connection) NewClient(flag, address, token string) (*remote.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CACert != "" {
		pem, err := os.ReadFile(c.CACert)
		if err != nil {
			return nil, fmt.Errorf("--ca-cert: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-cert: %s holds no PEM certificate", c.CACert)
		}
	}
	u, err := remote.ParseURL(address, "http", "https")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if _, hasPassword := u.User.Password(); u.User != nil && !hasPassword && token == "" {
		password, err := terminal.PromptSecret(fmt.Sprintf("Password of %s at %s", u.User.Username(), u.Host))
		if err != nil {
			return nil, fmt.Errorf("%s has no password: %w", flag, err)
		}
		u.User = url.UserPassword(u.User.Username(), password)
	}
	return remote.New(u.String(), token, config)
}

// A Scope is a Connection with a --vhost flag.
type Scope struct {
	Connection
	VHost string `name:"vhost" short:"p" env:"SETT_VHOST" group:"Connection" default:"/" placeholder:"NAME" help:"Virtual host (default ${default})."`
}

// V1Path returns remote.V1Path for s.VHost.
func (s *Scope) V1Path(names ...string) string { return remote.V1Path(s.VHost, names...) }
