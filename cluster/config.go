package cluster

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage"
)

// minSecretLength is the length below which a secret could be guessed from a node's certificate.
const minSecretLength = 16

// DefaultTimeout is also the minimum of Config.Timeout. Above maxTimeout, the heartbeat interval would be too long
// for a node to count as reachable.
const (
	DefaultTimeout = 500 * time.Millisecond
	maxTimeout     = 5 * time.Second
)

// Config holds the settings of a Node.
type Config struct {
	Address string   // at which the other nodes reach this one
	Bind    string   // where to listen, if not at Address
	Peers   []string // every node's Address
	Secret  string

	// Timeout is Raft's heartbeat, election and leader lease timeout: how long a follower waits for the leader,
	// and the leader for a quorum. An election takes up to one more Timeout.
	Timeout time.Duration

	Store   storage.Config // its Dir is the node's data directory
	Version string
	Logger  *slog.Logger

	// Protocols lists the client protocols that are routed to the engine. Empty means AMQP and HTTP.
	Protocols []Protocol

	// Reserve acquires a slot of the connection limit for client, or returns false. Both ends of a relay call it.
	Reserve func(client net.Addr) (release func(), ok bool)

	tuning tuning // set only by tests
}

type tuning struct {
	chunkSize       int   // maximum bytes of a batch per entry; bounds what Raft buffers and sends at once
	segmentSize     int64 // of the Raft log's files
	maxBacklogBytes int64 // unapplied bytes at which the leader stops sending entries to a follower

	derivedKey           ed25519.PrivateKey   // replaces the key from Config.Secret
	supportedFeatures    store.FeatureVersion // zero means store.LatestFeatureVersion
	stallTimeoutOverride time.Duration
	beforeDiskWrite      func(diskTarget)
	repairDisabled       bool
}

func defaultTuning() tuning {
	return tuning{chunkSize: 256 << 10, segmentSize: 16 << 20, maxBacklogBytes: 64 << 20}
}

// Normalize validates c, and returns it with its addresses and secret in canonical form.
func (c Config) Normalize() (_ Config, err error) {
	c.Address, err = normalizeAddress(c.Address)
	if err != nil {
		return c, fmt.Errorf("--cluster-listen: %w", err)
	}
	var peers []string
	for _, input := range strings.FieldsFunc(strings.Join(c.Peers, ","), func(r rune) bool { return r == ',' || isPadding(r) }) {
		address, err := normalizeAddress(input)
		if err != nil {
			return c, fmt.Errorf("--cluster-peers: %w", err)
		}
		if slices.Contains(peers, address) {
			return c, fmt.Errorf("--cluster-peers has %s twice", address)
		}
		peers = append(peers, address)
	}
	slices.Sort(peers)
	c.Peers = peers
	c.Secret = strings.TrimFunc(c.Secret, isPadding)
	switch {
	case c.Timeout < DefaultTimeout || c.Timeout > maxTimeout:
		return c, fmt.Errorf("--cluster-timeout must be from %v to %v, not %v", DefaultTimeout, maxTimeout, c.Timeout)
	case !slices.Contains(peers, c.Address):
		return c, fmt.Errorf("--cluster-peers must list every node, also this one, %s", c.Address)
	case c.Secret == "":
		return c, errors.New("--cluster-secret (or SETT_CLUSTER_SECRET) is empty")
	case len(c.Secret) < minSecretLength && (slices.ContainsFunc(peers, isRemote) || c.Bind != "" && isRemote(c.Bind)):
		return c, fmt.Errorf("--cluster-secret needs at least %d characters; 'openssl rand -hex 32' makes a good one", minSecretLength)
	}
	return c, nil
}

// isPadding matches what an editor or a shell may leave around a value.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func normalizeAddress(input string) (string, error) {
	host, portText, err := net.SplitHostPort(strings.TrimFunc(input, isPadding))
	port, portErr := strconv.ParseUint(portText, 10, 16)
	ip, ipErr := netip.ParseAddr(host)
	name := host
	if ipErr == nil {
		name = ip.Zone()
	}
	switch {
	case err != nil, portErr != nil, !regexp.MustCompile(`^[\w.-]{0,253}$`).MatchString(name):
		return "", fmt.Errorf("%.80q is not a HOST:PORT", input)
	case host == "", ip.IsUnspecified(), port == 0:
		return "", fmt.Errorf("other nodes cannot connect to %q: give a host and a port that they can", input)
	case ipErr == nil:
		return netip.AddrPortFrom(ip, uint16(port)).String(), nil
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.FormatUint(port, 10)), nil
}

func isRemote(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host != "localhost" && !ip.IsLoopback()
}
