package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/settmq/sett/cluster/internal/peer"
)

// A probeResult is the response or the error from probing an address.
type probeResult struct {
	peer.HandshakeResponse
	address string
	err     error
	sentAt  time.Time
}

func (r probeResult) String() string { return fmt.Sprintf("%s: %v", r.address, r.err) }

func (n *Node) probe(ctx context.Context, address string) probeResult {
	sentAt := time.Now()
	response, err := n.dialer.SendRequest(ctx, address, peer.HandshakeRequest{Purpose: peer.PurposeProbe})
	return probeResult{response, address, err, sentAt}
}

// probePeers probes addresses concurrently, except this node's own, and waits for all results.
func (n *Node) probePeers(ctx context.Context, addresses []string) []probeResult {
	return prober{}.runRound(ctx, n, addresses, nil)
}

// checkConfigMajority returns an error if a majority of results are configuration mismatches, which means that
// this node is the misconfigured one.
func checkConfigMajority(results []probeResult) error {
	var mismatches []string
	for _, result := range results {
		if peer.IsConfigMismatch(result.err) {
			mismatches = append(mismatches, result.String())
		}
	}
	if 2*len(mismatches) <= len(results) {
		return nil
	}
	return fmt.Errorf("this node's configuration differs from that of most peers: %s", strings.Join(mismatches, "; "))
}

// summarizeFailures returns a suffix for Node.unavailableReason that counts the failed probes, and names no
// address.
func summarizeFailures(results []probeResult) string {
	var unreachableCount, mismatchCount int
	for _, result := range results {
		if peer.IsConfigMismatch(result.err) {
			mismatchCount++
		} else if result.err != nil {
			unreachableCount++
		}
	}
	if unreachableCount+mismatchCount == 0 {
		return ""
	}
	return fmt.Sprintf(" (of the others, %d are unreachable and %d are configured differently; the log names them)", unreachableCount, mismatchCount)
}

// A prober holds the pending probe of each address across rounds, so that an unresponsive node does not delay the
// results of the others.
type prober map[string]chan probeResult

// runRound starts a probe of each address that has none pending. It returns the results that arrive before
// deadline is closed, including those of earlier rounds, sorted by address.
func (p prober) runRound(ctx context.Context, n *Node, addresses []string, deadline <-chan struct{}) (results []probeResult) {
	for _, address := range addresses {
		if p[address] == nil && address != n.config.Address {
			result := make(chan probeResult, 1)
			p[address] = result
			n.tasks.Go(func() { result <- n.probe(ctx, address) })
		}
	}
	for _, address := range slices.Sorted(maps.Keys(p)) {
		select {
		case r := <-p[address]:
			p[address] <- r
		case <-deadline:
		}
		if len(p[address]) > 0 {
			results = append(results, <-p[address])
			delete(p, address)
		}
	}
	return results
}

// peerProblems holds the last logged error of each peer, by address.
type peerProblems map[string]string

// logChanges logs each problem when it begins and when it ends.
func (p peerProblems) logChanges(log *slog.Logger, results []probeResult) {
	for _, result := range results {
		switch previous, hadProblem := p[result.address]; {
		case result.err == nil && hadProblem:
			delete(p, result.address)
			log.Info("peer is reachable again", "node", result.address)
		case result.err == nil, previous == result.err.Error():
		case peer.IsConfigMismatch(result.err):
			p[result.address] = result.err.Error()
			log.Error("peer configuration mismatch", "node", result.address, "problem", result.err)
		default:
			p[result.address] = result.err.Error()
			log.Warn("peer is unreachable", "node", result.address, "problem", result.err)
		}
	}
}
