package core

import (
	"crypto/sha256"
	"fmt"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
	"github.com/settmq/sett/core/store"
)

const deduplicationHeader = "x-deduplication-header"

// publishDeduplicated sends a message to the targets that no earlier publish with its key has reached. A key
// from a header applies to all targets if the exchange deduplicates, and otherwise to the queues that do.
func (c *Client) publishDeduplicated(request *PublishRequest, to *targets, enqueueReq *enqueueRequest) (outcome Outcome, err error) {
	p := keyedPublish{allTargets: true, mandatory: request.Mandatory}
	key := request.IdempotencyKey
	if key != "" {
		p.checksBody = true
		p.checksum = computeBodyChecksum(request.message.Body())
	} else {
		key = getHeaderDedupKey(request.message)
		p.allTargets = c.router.exchange.deduplicate
	}
	if key == "" {
		return to.send(&c.CallBatch, enqueueReq), nil
	}
	p.digest = digestKey(c.vhost, request.message, key)
	c.RunAtomically(func() { outcome, err = p.send(&c.CallBatch, to, enqueueReq) })
	return outcome, err
}

// sendDue sends a message whose delay in x has elapsed, and applies its header key to the queues that
// deduplicate. Those were unknown when it was published, and that publish may have stored the same key, so
// this uses a derived digest. It must run in an atomic section.
func (x *exchange) sendDue(calls *CallBatch, to *targets, enqueueReq *enqueueRequest) Outcome {
	if !to.deduplicate {
		return to.send(calls, enqueueReq)
	}
	key := getHeaderDedupKey(enqueueReq.message)
	if key == "" {
		return to.send(calls, enqueueReq)
	}
	p := keyedPublish{digest: deriveDigest(digestKey(x.vhost, enqueueReq.message, key), dueRecord, x.id), mandatory: true}
	outcome, err := p.send(calls, to, enqueueReq)
	if err != nil { // no publisher is left to retry, and a duplicate is better than a loss
		return to.send(calls, enqueueReq)
	}
	return outcome
}

// digestKey hashes a key with its scope. The result is stored, so the input must not change.
func digestKey(v *VHost, m message.Message, key string) store.KeyDigest {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s%s", v.id, m.Address(), key))
	return store.KeyDigest(sum[:])
}

func getHeaderDedupKey(m message.Message) string {
	var summary props.Summary
	_ = summary.Scan(m.Properties()) // validated by BeginMessage
	value, _ := summary.Headers.Lookup(deduplicationHeader)
	switch key := value.(type) {
	case nil:
		return ""
	case string:
		return key
	case []byte:
		return string(key)
	default:
		return field.Table{"": key}.Canonical()
	}
}

// A keyedPublish is one attempt to publish a message that has an idempotency key.
type keyedPublish struct {
	digest     store.KeyDigest
	allTargets bool // false if the key applies only to the queues that deduplicate
	mandatory  bool
	checksBody bool // the key must not have been used with another checksum
	checksum   uint32
}

// send must run in an atomic section, so that the key is committed together with the message.
func (p *keyedPublish) send(calls *CallBatch, to *targets, enqueueReq *enqueueRequest) (Outcome, error) {
	records := lockKeyRecords(calls, p.digest)
	defer records.unlock()

	state := records.readState()
	conflicts := p.checksBody && records.hasOtherChecksum(state, p.checksum)
	var reached map[uint64]bool
	if state.partial {
		reached = records.readReachedTargets(to)
	}
	switch {
	case records.err != nil:
		return Outcome{}, errcode.Errorf(errcode.Unavailable, "cannot look up the idempotency key: %v", records.err)
	case conflicts:
		return Outcome{}, errcode.Errorf(errcode.KeyConflict, "the idempotency key was already used with a different body")
	case state.complete:
		return p.sendDuplicate(calls, to, enqueueReq, state), nil
	}

	var outcome Outcome
	var buffer [4]uint64
	reachedIDs, complete := buffer[:0], true // the ids of the targets that have the message
	for target := range to.split() {
		if reached[target.id] {
			reachedIDs = append(reachedIDs, target.id)
			continue
		}
		result := target.route.send(calls, enqueueReq)
		outcome.Routed += result.Routed
		outcome.Rejected = outcome.Rejected || result.Rejected
		switch {
		case !p.allTargets && !target.deduplicates:
		case result.Rejected:
			complete = false
		default:
			reachedIDs = append(reachedIDs, target.id)
		}
	}
	if !state.partial {
		to.copyToTaps(calls, enqueueReq)
	}
	outcome.Duplicate = outcome.Routed == 0 && len(reachedIDs) > 0

	switch {
	case len(reachedIDs) == 0 && (!complete || p.mandatory):
		return outcome, nil // the publish failed everywhere, so the key stays unused
	case complete:
		records.putComplete()
	default:
		records.putPartial(reachedIDs)
	}
	if p.checksBody {
		records.putChecksum(p.checksum)
	}
	calls.broker.commits.confirmAfterFullFlush(calls, enqueueReq.confirm.retain())
	return outcome, nil
}

// sendDuplicate handles a key whose message has reached all the targets that the key applies to.
func (p *keyedPublish) sendDuplicate(calls *CallBatch, to *targets, enqueueReq *enqueueRequest, state keyState) (outcome Outcome) {
	if !p.allTargets {
		outcome = to.excludeQueues(func(q *Queue) bool { return q.deduplicate }).send(calls, enqueueReq)
	}
	outcome.Duplicate = true
	if state.uncommitted { // the confirm must not precede the original's
		calls.broker.commits.confirmAfterFullFlush(calls, enqueueReq.confirm.retain())
	}
	return outcome
}
