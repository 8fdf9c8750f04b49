package peer

import (
	"crypto/rand"
	"strings"

	"github.com/hashicorp/raft"
)

// An ID is a node's Raft server id: a random name, "@" and its address. It is stored only in the data
// directory, so a node that has lost its log and its vote cannot vote under its old id.
type ID string

// NewID returns a random ID for the node at address.
func NewID(address string) ID { return ID(rand.Text()[:12] + "@" + address) }

// Address returns the node's --cluster-listen.
func (id ID) Address() string {
	_, address, _ := strings.Cut(string(id), "@")
	return address
}

// Server uses the whole id as Raft's address too, so that a connection reaches only the node with
// that id, and not a later one at the same address.
func (id ID) Server() raft.Server {
	return raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}
}

// An Identity names a node and its cluster. It is sent in the handshake, and stored in IDENTITY.
type Identity struct {
	ID      ID     `json:"id"`
	Cluster string `json:"cluster,omitempty"` // empty until the node has bootstrapped or joined one
}
