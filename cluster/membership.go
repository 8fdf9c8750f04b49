package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/errcode"
)

// A memberIsLeaderError is RemoveMember's error if being the leader is the only obstacle.
type memberIsLeaderError struct{ error }

func (e memberIsLeaderError) Unwrap() error { return e.error }

// Subcode identifies the error to clients of the API.
func (memberIsLeaderError) Subcode() string { return "member_is_leader" }

// AddMember adds the node at address as a non-voter, even if it is not running yet. It is promoted to voter once
// it has caught up.
func (s *LeaderSession) AddMember(ctx context.Context, address string) (added bool, err error) {
	m := s.member
	address, err = normalizeAddress(address)
	if err != nil {
		return false, errcode.Errorf(errcode.Invalid, "%v", err)
	}
	m.membershipMu.Lock()
	defer m.membershipMu.Unlock()
	if slices.Contains(listAddresses(m.servers()), address) {
		return false, nil
	}
	result := m.node.probe(ctx, address)
	if peer.IsConfigMismatch(result.err) {
		return false, errcode.Errorf(errcode.Conflict, "%s cannot join: %v", address, result.err)
	}
	id := cmp.Or(result.ID, peer.NewID(address)) // a placeholder, until replaceOrPromoteMember learns the real id
	m.transport.progressOf(id).lastProbe.Store(&result)
	return true, s.waitForConfigChange(m.raft().AddNonvoter(id.Server().ID, id.Server().Address, 0, 0))
}

// RemoveMember removes the follower at address, unless the remaining reachable voters would lack a quorum.
func (s *LeaderSession) RemoveMember(address string) (err error) {
	m := s.member
	address, err = normalizeAddress(address)
	if err != nil {
		return errcode.Errorf(errcode.Invalid, "%v", err)
	}
	m.membershipMu.Lock()
	defer m.membershipMu.Unlock()
	m.waitForFollowerStatus()
	hasAddress := func(server raft.Server) bool { return peer.ID(server.ID).Address() == address }
	remaining := slices.DeleteFunc(slices.Clone(m.servers()), hasAddress)
	reachableCount := len(m.listTransferCandidates(remaining))
	if address != m.id.Address() {
		reachableCount++
	}
	switch {
	case len(remaining) == len(m.servers()):
		return errcode.Errorf(errcode.NotFound, "no member '%s'", address)
	case reachableCount < quorumSize(remaining):
		return errcode.Errorf(errcode.Conflict, "without %s, too few members could be reached for a majority", address)
	case address == m.id.Address():
		return memberIsLeaderError{errcode.Errorf(errcode.Conflict, "%s is the leader: have it step down first", address)}
	}
	for _, server := range m.servers() {
		if hasAddress(server) && err == nil {
			err = s.waitForConfigChange(m.raft().RemoveServer(server.ID, 0, 0))
		}
	}
	m.relays.closeMatching(func(id peer.ID) bool { return !m.hasMember(id) })
	return err
}

func (s *LeaderSession) waitForConfigChange(f raft.Future) error {
	if err := runCancelable(s.ctx, f.Error); err != nil {
		return errcode.Errorf(errcode.Unavailable, "%v, so the change may or may not have been made", errLeadershipLost)
	}
	return nil
}
