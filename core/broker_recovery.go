package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/record"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// A recovery rebuilds the engine's state from the store's records and indexes.
type recovery struct {
	*Broker
	calls              *CallBatch
	orphanDelayIndexes map[store.DelayIndexID]int64 // entry counts of those that no restored record refers to
	queues             map[uint64]*Queue
	users              map[uint64][]byte
}

func (b *Broker) recoverState(calls *CallBatch) error {
	recovered, err := b.store.Recover()
	if err != nil {
		return err
	}
	if err := b.restoreFeatureVersion(calls, &recovered); err != nil {
		return err
	}
	if err := cmp.Or(b.restoreClock(recovered), b.restoreIDs(recovered)); err != nil {
		return err
	}
	calls.Begin()

	r := recovery{Broker: b, calls: calls, orphanDelayIndexes: maps.Clone(recovered.DelayIndexes), queues: map[uint64]*Queue{}, users: map[uint64][]byte{}}
	for _, stored := range recovered.Records {
		if err := r.restore(stored); err != nil {
			return fmt.Errorf("cannot restore record %d of kind %d: %w", stored.Key.ID, stored.Key.Kind, err)
		}
	}
	for id, summary := range recovered.Subqueues {
		if q := r.queues[id.QueueID()]; q != nil {
			q.restoreSubqueue(id.Priority(), summary)
		} else {
			b.commits.addOp(calls, store.DropSubqueue{Subqueue: id})
		}
	}
	for id := range r.orphanDelayIndexes {
		b.commits.addOp(calls, store.DropDelayIndex{DelayIndex: id})
	}

	if len(recovered.Records) == 0 {
		b.catalog.putVHost(calls, spec.VHost{Name: DefaultVHost, Description: "Default virtual host"})
	}
	if b.catalog.users, err = access.Open(r.users, userSaver{b}); err != nil {
		return err
	}
	return b.catalog.users.Bootstrap(b.config.AdminUser, b.config.AdminPassword, slices.Collect(maps.Keys(b.catalog.vhosts)))
}

func (r *recovery) restore(stored store.PutRecord) error {
	switch stored.Key.Kind {
	case record.KindVHost:
		return restoreAs(stored, r.restoreVHost)
	case record.KindPolicy:
		return restoreAs(stored, r.restorePolicy)
	case record.KindExchange:
		return restoreAs(stored, r.restoreExchange)
	case record.KindQueue:
		return restoreAs(stored, r.restoreQueue)
	case record.KindBinding:
		return restoreAs(stored, r.restoreBinding)
	case record.KindFrontEnd:
		return restoreAs(stored, r.restoreFrontEnd)
	case record.KindUser:
		r.users[stored.Key.ID] = stored.Value
		return nil
	case record.KindIDCounter, record.KindClock: // restored before all others
		return nil
	}
	return errcode.Errorf(errcode.Invalid, "unknown record kind")
}

func restoreAs[R any](stored store.PutRecord, restore func(id uint64, stored R) error) error {
	var decoded R
	if err := json.Unmarshal(stored.Value, &decoded); err != nil {
		return err
	}
	return restore(stored.Key.ID, decoded)
}

func (r *recovery) restoreVHost(id uint64, declaration spec.VHost) error {
	r.catalog.vhosts[declaration.Name] = newVHost(r.Broker, id, declaration)
	return nil
}

func (r *recovery) restorePolicy(id uint64, stored record.Policy) error {
	v, err := r.VHost(stored.VHost)
	if err != nil {
		return err
	}
	p, err := newPolicy(id, spec.Policy{Name: stored.Name, Pattern: stored.Pattern, ApplyTo: stored.ApplyTo, Priority: stored.Priority, Definition: stored.Definition.Decode()})
	if err != nil {
		return err
	}
	v.addPolicyLocked(p)
	for _, builtIn := range v.exchanges {
		builtIn.applyPolicyLocked()
	}
	return nil
}

func (r *recovery) restoreExchange(id uint64, stored record.Exchange) error {
	v, err := r.VHost(stored.VHost)
	if err != nil {
		return err
	}
	x, err := newExchange(v, id, spec.Exchange{Name: stored.Name, Type: stored.Type, Durable: true, AutoDelete: stored.AutoDelete, Internal: stored.Internal, Arguments: stored.Arguments.Decode()})
	if err != nil {
		return err
	}
	v.exchanges[stored.Name] = x
	if x.delayIndex != nil {
		r.restoreDelayIndex(x.delayIndex)
	}
	return nil
}

func (r *recovery) restoreQueue(id uint64, stored record.Queue) error {
	v, err := r.VHost(stored.VHost)
	if err != nil {
		return err
	}
	q := newQueue(v, id, spec.Queue{Name: stored.Name, Durable: true, AutoDelete: stored.AutoDelete, Arguments: stored.Arguments.Decode()}, r.calls.now)
	v.queues[stored.Name], r.queues[id] = q, q
	q.delayIndex.id = stored.DelayIndex
	if stored.Consumed {
		q.redelivery = redeliveryMarker{consumed: true, recoveredAt: r.calls.now}
	}
	for priority, reached := range stored.DeliveredBelow {
		sq := q.getSubqueueLocked(priority)
		sq.deliveredBelow = reached
		sq.setNextSeq(reached)
		sq.cursor = reached
	}
	r.restoreDelayIndex(q.delayIndex)
	if q.settings.Overflow != spec.DropHead && q.settings.MaxBytes != math.MaxInt64 {
		q.delayIndex.measureSize()
	}
	q.markUsedLocked(r.calls)
	return nil
}

func (q *Queue) restoreSubqueue(priority byte, summary store.SubqueueSummary) {
	sq := q.getSubqueueLocked(priority)
	sq.setNextSeq(max(sq.deliveredBelow, summary.Next))
	sq.cursor = 0
	sq.existsInStore = true
	q.expiry.hasMessageTTL = true
	sq.addUndeliveredLocked(summary.Count, summary.Bytes)
	if q.redelivery.consumed {
		sq.deliveredBelow = sq.buffer.next
	}
}

func (sq *subqueue) setNextSeq(next uint64) {
	sq.storedBelow = next
	sq.collectedBelow = next
	sq.buffer.first = next
	sq.buffer.next = next
}

func (r *recovery) restoreDelayIndex(index *delayIndex) {
	r.ids.markUsed(uint64(index.id)) // the store does not report an empty index
	if count := r.orphanDelayIndexes[index.id]; count > 0 {
		index.count.Store(count)
		index.existsInStore = true
		index.unmeasuredUpTo = r.ids.getLast()
		index.scheduleDue(0)
	}
	delete(r.orphanDelayIndexes, index.id)
}

func (r *recovery) restoreBinding(id uint64, stored record.Binding) error {
	v, err := r.VHost(stored.VHost)
	if err != nil {
		return err
	}
	b, err := v.resolveBindingLocked(spec.Binding{Source: stored.Source, Destination: stored.Destination, ToExchange: stored.ToExchange, RoutingKey: string(stored.RoutingKey), Arguments: stored.Arguments.Decode()})
	if err != nil {
		return err
	}
	b.id = id
	return v.linkBindingLocked(b)
}

// restoreFeatureVersion rejects data of a newer feature version. On a single node it also stores the version
// that the engine is about to use; in a cluster the leader does so, once all members support it.
func (b *Broker) restoreFeatureVersion(calls *CallBatch, recovered *store.RecoveredState) error {
	stored, err := recovered.TakeFeatureVersion(store.LatestFeatureVersion)
	if err == nil && b.config.FeatureVersion == nil && stored < store.LatestFeatureVersion {
		b.commits.addRecordOp(calls, store.PutFeatureVersion(store.LatestFeatureVersion))
	}
	return err
}

// restoreFrontEnd keeps the later of two records with one key. A repair may have brought back a deleted one.
func (r *recovery) restoreFrontEnd(id uint64, stored record.FrontEnd) error {
	table := &r.catalog.frontEnds
	if outdated, found := table.entries[stored.FrontEnd][stored.Key]; found {
		r.commits.deleteRecord(r.calls, record.KindFrontEnd, outdated.id)
	}
	table.setLocked(stored.FrontEnd, stored.Key, frontEndEntry{id, stored.Value})
	return nil
}
