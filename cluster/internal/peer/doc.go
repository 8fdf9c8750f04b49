// Package peer opens the connections between the nodes of a cluster.
//
// Every connection uses mutual TLS with a key derived from the cluster secret ([DeriveKey]). It
// begins with one [HandshakeRequest] and one [HandshakeResponse], each framed by [WriteMessage]. The
// request's Purpose determines what follows: nothing, Raft RPCs, a snapshot or a client's bytes.
// [Dialer.Dial] is the connecting side and [Server.Serve] the accepting side.
//
// Released nodes speak this protocol, so JSON keys, purposes and flag values must not change.
// Start reading at handshake.go.
package peer
