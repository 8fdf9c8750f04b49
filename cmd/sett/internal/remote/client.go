// Package remote is the commands' client for a broker's HTTP API: Sett's, or RabbitMQ's management API. Start
// with Client. A response with an error status becomes a ResponseError.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Client calls one broker as one user.
type Client struct {
	base  *url.URL // without credentials, so that errors can include it
	user  *url.Userinfo
	token string
	tls   *tls.Config
	http  *http.Client
}

// New returns a client that authenticates with token or, if that is empty, with the credentials in address. The
// default user is guest.
func New(address, token string, tlsConfig *tls.Config) (*Client, error) {
	base, err := ParseURL(address, "http", "https")
	if err != nil {
		return nil, err
	}
	c := &Client{base: base, user: base.User, token: token, tls: tlsConfig}
	base.User = nil
	if c.user == nil {
		c.user = url.UserPassword("guest", "guest")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = c.TLS()
	transport.MaxIdleConns = 0                  // unlimited
	transport.MaxIdleConnsPerHost = math.MaxInt // one pooled connection for each concurrent caller
	transport.DisableCompression = true         // response bodies must arrive unmodified
	c.http = &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// ParseURL parses a broker's URL. The error omits address, which may contain a password.
func ParseURL(address string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" ||
		strings.Contains(u.Path, "@") || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("expected a URL like %s://USER:PASSWORD@HOST:PORT, "+
			"with any of / ? # %% in the password percent-encoded", schemes[0])
	}
	return u, nil
}

// URL returns the broker's address, without credentials.
func (c *Client) URL() url.URL { return *c.base }

// User returns the credentials from the address.
func (c *Client) User() *url.Userinfo { return c.user }

// TLS returns a copy of the TLS configuration, for other connections to the same broker.
func (c *Client) TLS() *tls.Config { return c.tls.Clone() }

// JoinPath appends each of names to prefix as one escaped path segment.
func JoinPath(prefix string, names ...string) string {
	var path strings.Builder
	path.WriteString(prefix)
	for _, name := range names {
		path.WriteString("/" + url.PathEscape(name))
	}
	return path.String()
}

// V1Path returns the path and query of a /v1 request in vhost. Callers append further parameters with "&".
func V1Path(vhost string, names ...string) string {
	return JoinPath("/v1", names...) + "?vhost=" + url.QueryEscape(vhost)
}

// Send sends a request and returns a 2xx response, whose body the caller must close. target is an escaped path
// with an optional query.
func (c *Client) Send(ctx context.Context, method, target string, body io.Reader, contentType string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.base.String(), "/")+target, body)
	if err != nil {
		return nil, err
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	} else {
		password, _ := c.user.Password()
		request.SetBasicAuth(c.user.Username(), password)
	}

	response, err := c.http.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from %s: %w", c.base, urlErr.Err)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.readResponseError(response)
	}
	return response, nil
}

// Call sends in as JSON and decodes the JSON response into out. Either may be nil. If in is a []byte, it is sent
// as is.
func (c *Client) Call(ctx context.Context, method, target string, in, out any) error {
	_, err := c.roundTripJSON(ctx, method, target, in, out)
	return err
}

// Get decodes the resource at target into out.
func (c *Client) Get(ctx context.Context, target string, out any) error {
	return c.Call(ctx, http.MethodGet, target, nil, out)
}

// Put creates or replaces the resource at target.
func (c *Client) Put(ctx context.Context, target string, in any) (created bool, err error) {
	status, err := c.roundTripJSON(ctx, http.MethodPut, target, in, nil)
	return status == http.StatusCreated, err
}

// Delete deletes the resource at target.
func (c *Client) Delete(ctx context.Context, target string) error {
	return c.Call(ctx, http.MethodDelete, target, nil, nil)
}

func (c *Client) roundTripJSON(ctx context.Context, method, target string, in, out any) (status int, err error) {
	body, isEncoded := in.([]byte)
	if in != nil && !isEncoded {
		if body, err = json.Marshal(in); err != nil {
			return 0, err
		}
	}
	response, err := c.Send(ctx, method, target, bytes.NewReader(body), "application/json")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, fmt.Errorf("the answer from %s broke off: %w", c.base, err)
	}
	if out != nil {
		if err := json.Unmarshal(responseBody, out); err != nil {
			return 0, fmt.Errorf("%s does not answer like a broker: %w", c.base, err)
		}
	}
	return response.StatusCode, nil
}
