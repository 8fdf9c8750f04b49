package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// SalvageVHost receives the messages whose queue is unknown after corruption. They may come from any
// virtual host, so they get one of their own, in which no user has permissions yet.
const SalvageVHost = "lost+found"

// A Repair has the operations that let an engine recover from a store with lost or outdated records, without
// dropping any message.
type Repair struct {
	Ops      []store.Op
	Problems []string // one line each

	catalog Catalog // of the records that remain
	exists  map[Resource]bool
	lastID  uint64
}

// PlanRepair checks the references between the records, subqueues and delay indexes in recovered.
func PlanRepair(recovered store.RecoveredState) *Repair {
	r := &Repair{exists: map[Resource]bool{}}
	var all Catalog
	for _, stored := range recovered.Records {
		all.Add(stored)
		r.lastID = max(r.lastID, stored.Key.ID)
	}
	for id := range recovered.Subqueues {
		r.lastID = max(r.lastID, id.QueueID())
	}
	for id := range recovered.DelayIndexes {
		r.lastID = max(r.lastID, uint64(id))
	}
	for id := range all.delayIndexOwners {
		r.lastID = max(r.lastID, uint64(id))
	}

	// Records are ordered by id, and of two for one name the later is the current one.
	newest := map[Resource]store.RecordKey{}
	for _, stored := range recovered.Records {
		newest[all.Describe(stored.Key)] = stored.Key
	}
	for _, stored := range recovered.Records {
		if resource := all.Describe(stored.Key); resource.Kind != "" {
			r.checkRecord(stored, resource, newest[resource] == stored.Key)
		}
	}
	r.adoptOrphans(recovered)
	return r
}

func (r *Repair) checkRecord(stored store.PutRecord, resource Resource, isNewest bool) {
	var summary commonFields
	if err := json.Unmarshal(stored.Value, &summary); err != nil {
		r.deleteRecord(stored.Key, "%v: its record cannot be decoded; repair deletes it", resource)
		return
	}
	if !isNewest && stored.Key.Kind != KindBinding { // bindings may differ in their arguments alone
		r.deleteRecord(stored.Key, "%v: a deleted one of that name has reappeared; repair deletes it again", resource)
		return
	}
	if resource.VHost != "" && r.createVHost(resource.VHost) {
		r.addProblem("vhost '%s': its record is lost; repair creates it without description, tags or default queue type", resource.VHost)
	}
	if stored.Key.Kind == KindBinding {
		for _, end := range summary.listBindingEnds() {
			if !r.exists[end] {
				r.deleteRecord(stored.Key, "%v: the record of %s '%s' is lost; repair deletes the binding", resource, end.Kind, end.Name)
				return
			}
		}
	}
	r.markExisting(resource)
	r.catalog.Add(stored)
}

func (s commonFields) listBindingEnds() []Resource {
	destination := Resource{KindName(KindQueue), s.VHost, s.Destination}
	if s.ToExchange {
		destination.Kind = KindName(KindExchange)
	}
	return []Resource{{KindName(KindExchange), s.VHost, s.Source}, destination}
}

func (r *Repair) markExisting(resource Resource) {
	r.exists[resource] = true
	if resource.Kind == KindName(KindVHost) {
		for _, declaration := range spec.BuiltInExchanges() {
			r.exists[Resource{KindName(KindExchange), resource.Name, declaration.Name}] = true
		}
	}
}

// adoptOrphans gives a queue to the subqueues and delay indexes that recovery would drop.
func (r *Repair) adoptOrphans(recovered store.RecoveredState) {
	messageCounts := map[uint64]int64{} // by queue id
	for id, summary := range recovered.Subqueues {
		if !r.hasQueue(id.QueueID()) {
			messageCounts[id.QueueID()] += summary.Count
		}
	}
	delayIndexes := map[uint64]store.DelayIndexID{}
	for id, count := range recovered.DelayIndexes {
		if _, found := r.catalog.DelayIndexOwner(id); found {
			continue
		}
		queueID := uint64(id) // a queue's first delay index has the queue's id
		if _, hasSubqueue := messageCounts[queueID]; !hasSubqueue {
			queueID = r.allocateID()
		}
		messageCounts[queueID] += count
		delayIndexes[queueID] = id
	}
	for _, id := range slices.Sorted(maps.Keys(messageCounts)) {
		delayIndex, found := delayIndexes[id]
		if !found {
			delayIndex = store.DelayIndexID(r.allocateID())
		}
		queue := r.createSalvageQueue(id, "queue", delayIndex)
		r.addProblem("the record of a queue or delayed exchange with %d messages is lost; repair keeps them in %v", messageCounts[id], queue)
	}
}

func (r *Repair) hasQueue(id uint64) bool {
	_, found := r.catalog.resources[store.RecordKey{Kind: KindQueue, ID: id}]
	return found
}

// AddSalvageQueue creates an empty queue for messages that belong to no subqueue or delay index.
func (r *Repair) AddSalvageQueue() (Resource, store.SubqueueID) {
	id := r.allocateID()
	return r.createSalvageQueue(id, "unassigned", store.DelayIndexID(id)), store.NewSubqueueID(id, 0)
}

func (r *Repair) createSalvageQueue(id uint64, prefix string, delayIndex store.DelayIndexID) Resource {
	r.createVHost(SalvageVHost)
	name := fmt.Sprintf("%s-%d", prefix, id)
	// Consumed marks every message as redelivered.
	r.putRecord(store.RecordKey{Kind: KindQueue, ID: id}, Queue{VHost: SalvageVHost, Name: name, DelayIndex: delayIndex, Consumed: true})
	return Resource{KindName(KindQueue), SalvageVHost, name}
}

func (r *Repair) createVHost(name string) (created bool) {
	resource := Resource{Kind: KindName(KindVHost), Name: name}
	if r.exists[resource] {
		return false
	}
	r.markExisting(resource)
	r.putRecord(store.RecordKey{Kind: KindVHost, ID: r.allocateID()}, spec.VHost{Name: name})
	return true
}

func (r *Repair) allocateID() uint64 {
	r.lastID++
	return r.lastID
}

func (r *Repair) putRecord(key store.RecordKey, form any) {
	r.Ops = append(r.Ops, Encode(key.Kind, key.ID, form))
}

func (r *Repair) deleteRecord(key store.RecordKey, format string, args ...any) {
	r.Ops = append(r.Ops, store.DeleteRecord{Key: key})
	r.addProblem(format, args...)
}

func (r *Repair) addProblem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}
