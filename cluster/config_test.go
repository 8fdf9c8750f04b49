package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const validSecret = "0123456789abcdef"

func TestConfigNormalizesAddressesAndSecret(t *testing.T) {
	expected := []string{"10.0.0.1:25672", "[fd00::1]:25672", "b.example:25672"}
	for _, peers := range [][]string{
		{"b.example:25672", "10.0.0.1:25672", "[fd00::1]:25672"},
		{"\uFEFFB.Example:25672", " 10.0.0.1:025672", " [FD00:0::1]:25672\r\n", ""},
		{"b.example:25672 10.0.0.1:25672\u00a0[fd00::1]:25672\n"},
	} {
		actual, err := Config{Address: " b.EXAMPLE:25672\r", Peers: peers, Secret: "\uFEFF" + validSecret + "\r\n", Timeout: DefaultTimeout}.Normalize()
		require.NoError(t, err, "%q", peers)
		require.Equal(t, expected, actual.Peers)
		require.Equal(t, expected[2], actual.Address)
		require.Equal(t, validSecret, actual.Secret)
	}
}

func TestConfigErrorsNameInvalidValue(t *testing.T) {
	for _, c := range []struct{ address, peers, secret, expected string }{
		{"a", "a:1", validSecret, `--cluster-listen: "a" is not a HOST:PORT`},
		{":1", "a:1", validSecret, "other nodes cannot connect"},
		{"0.0.0.0:1", "a:1", validSecret, "other nodes cannot connect"},
		{"a:0", "a:1", validSecret, "other nodes cannot connect"},
		{"a:1", "a:1,b:70000", validSecret, `--cluster-peers: "b:70000" is not`},
		{"a:1", "a:1,x@b:1", validSecret, `"x@b:1" is not`},
		{"a:1", "a:1,tcp://b:1", validSecret, `"tcp://b:1" is not`},
		{"a:1", "a:1,[::1%\x1b]:1", validSecret, "is not a HOST:PORT"},
		{"a:1", "a:1,b:1,A:1", validSecret, "has a:1 twice"},
		{"a:1", "b:1,c:1", validSecret, "also this one, a:1"},
		{"a:1", "a:1", " \n", "is empty"},
		{"127.0.0.1:1", "127.0.0.1:1,b:1", "short", "at least 16 characters"},
	} {
		_, err := Config{Address: c.address, Peers: []string{c.peers}, Secret: c.secret, Timeout: DefaultTimeout}.Normalize()
		require.ErrorContains(t, err, c.expected)
	}
}

func TestConfigTimeoutBounds(t *testing.T) {
	for input, allowed := range map[time.Duration]bool{0: false, 499 * time.Millisecond: false, DefaultTimeout: true, 5 * time.Second: true, 6 * time.Second: false} {
		_, err := Config{Address: "a:1", Peers: []string{"a:1"}, Secret: validSecret, Timeout: input}.Normalize()
		if allowed {
			require.NoError(t, err, input)
		} else {
			require.ErrorContains(t, err, "from 500ms to 5s", input)
		}
	}
}
