package peer

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/settmq/sett/core/store"
)

// HandshakeTimeout limits the time from connecting until the HandshakeResponse arrives.
const HandshakeTimeout = 3 * time.Second

// The values of HandshakeRequest.Purpose, each with what follows the handshake.
const (
	PurposeProbe         = "probe"          // nothing: the response is the result
	PurposeRaft          = "raft"           // Raft RPCs
	PurposePushSnapshot  = "copy"           // the dialing leader's store
	PurposeFetchSnapshot = "fetch-snapshot" // the accepting leader's store
	PurposeRelay         = "relay"          // a client's bytes
	PurposeCloseRelays   = "leave"          // nothing: the dialer is stopping, and the leader closes its clients
	PurposeCheckDisk     = "check-disk"     // an empty object, once the accepting node has synced its files
)

// UnknownPurposePrefix and then the purpose make up the Rejection from a node that does not know that
// purpose. Dialers compare it with what released nodes send.
const UnknownPurposePrefix = "it does not know the call "

// A HandshakeRequest is the first message on every connection.
type HandshakeRequest struct {
	FeatureRange
	Purpose string      `json:"purpose"`
	From    Identity    `json:"from"`
	To      ID          `json:"to,omitempty"`     // empty in a probe
	Client  *ClientInfo `json:"client,omitempty"` // only with PurposeRelay
}

// A HandshakeResponse describes the accepting node.
type HandshakeResponse struct {
	Identity
	FeatureRange
	Rejection string `json:"refusal,omitempty"` // empty if the request is accepted
	Version   string `json:"version"`

	Timeout       time.Duration `json:"timeout"`           // its --cluster-timeout
	InVoteHoldoff bool          `json:"pledged,omitempty"` // it has restarted, and grants no vote yet

	// Set only until the node belongs to a cluster.
	Peers     []string `json:"peers,omitempty"`
	HoldsData bool     `json:"holds_data,omitempty"`

	Members      []string `json:"members,omitempty"` // set only by the leader
	AppliedIndex uint64   `json:"applied,omitempty"`
	BacklogBytes int64    `json:"backlog,omitempty"` // of committed entries that it has not applied
	Alarm        string   `json:"alarm,omitempty"`

	Health HealthFlags `json:"handicap,omitempty"`
}

// ClientInfo describes a relayed client connection, as seen by the node that accepted it.
type ClientInfo struct {
	Protocol string         `json:"protocol"`
	Remote   netip.AddrPort `json:"remote"`
	Local    netip.AddrPort `json:"local"`
	TLS      bool           `json:"tls,omitempty"`
}

// A FeatureRange holds a node's feature versions. The first release sends neither field, and ignores both.
type FeatureRange struct {
	Required  store.FeatureVersion `json:"required_feature_version,omitempty"`  // of the node itself and of every peer
	Supported store.FeatureVersion `json:"supported_feature_version,omitempty"` // by its binary
}

// SupportedVersion returns Supported, or store.FeatureBase if the node did not send it.
func (r FeatureRange) SupportedVersion() store.FeatureVersion {
	return cmp.Or(r.Supported, store.FeatureBase)
}

// HealthFlags are the conditions that make a node a poor leader, although it can vote. They compare
// as numbers: zero is healthy, and a leader steps down only for a node with a lower value.
type HealthFlags uint8

// The health flags, from the least severe to the most.
const (
	StoreCorrupt HealthFlags = 1 << iota
	DiskFull
	DiskStalled // only reported to peers: a stalled leader abandons its term instead of stepping down
	NoStore     // implies StoreCorrupt; the node cannot run an engine
)
