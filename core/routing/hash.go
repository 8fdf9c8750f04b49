package routing

import (
	"container/list"
	"fmt"
	"math"
	"math/big"

	"github.com/cespare/xxhash/v2"

	"github.com/settmq/sett/core/field"
)

// consistentHash routes to one destination by weighted rendezvous hashing: every destination
// draws a score from its name and the message's hash, and the best wins. The choice depends on
// names and weights alone, and a change of bindings moves only the messages that it must.
// The price is a few multiplications for each destination on each Route.
type consistentHash[D comparable] struct {
	source   hashSource
	bindings index[bindingID[D], *list.Element]
	members  index[string, *list.List] // of candidate[D], by name; as in RabbitMQ, only the oldest counts
	classes  index[float64, *weightClass[D]]
	weights  multiset[*weightClass[D]]
}

type candidate[D comparable] struct {
	seed   uint64
	weight float64
	dest   D
}

// A weightClass holds the candidates of one weight, whose draws compare without a logarithm.
type weightClass[D comparable] struct {
	multiset[candidate[D]]
}

func newConsistentHash[D comparable](args field.Table) (Router[D], error) {
	source, err := parseHashSource(args)
	if err != nil {
		return nil, err
	}
	return &consistentHash[D]{source: source}, nil
}

func parseWeight(key string) (float64, error) {
	n, ok := new(big.Int).SetString(key, 10)
	if !ok {
		return 0, fmt.Errorf("the binding key must be an integer weight, not %.64q", key)
	}
	if n.Sign() <= 0 {
		return 0, fmt.Errorf("the binding key must be a weight greater than 0, not %.64q", key)
	}
	weight, _ := n.Float64()
	return weight, nil
}

func (r *consistentHash[D]) Bind(key string, args field.Table, dest D) error {
	weight, err := parseWeight(key)
	if err != nil {
		return err
	}
	name := fmt.Sprint(dest)
	added := candidate[D]{xxhash.Sum64String(name), weight, dest}
	member := r.members.entries[name]
	if member == nil {
		member = list.New()
		r.members.put(name, member)
		r.addCandidate(added)
	}
	r.bindings.put(newBindingID(key, args, dest), member.PushBack(added))
	return nil
}

func (r *consistentHash[D]) Unbind(key string, args field.Table, dest D) {
	id := newBindingID(key, args, dest)
	binding := r.bindings.entries[id]
	if binding == nil {
		return
	}
	r.bindings.remove(id)
	name := fmt.Sprint(dest)
	member := r.members.entries[name]
	if binding == member.Front() {
		r.removeCandidate(binding.Value.(candidate[D]))
		if heir := binding.Next(); heir != nil {
			r.addCandidate(heir.Value.(candidate[D]))
		}
	}
	if member.Remove(binding); member.Len() == 0 {
		r.members.remove(name)
	}
}

func (r *consistentHash[D]) addCandidate(c candidate[D]) {
	class := r.classes.entries[c.weight]
	if class == nil {
		class = &weightClass[D]{}
		r.classes.put(c.weight, class)
		r.weights.add(class)
	}
	class.add(c)
}

func (r *consistentHash[D]) removeCandidate(c candidate[D]) {
	class := r.classes.entries[c.weight]
	if class.remove(c); class.isEmpty() {
		r.classes.remove(c.weight)
		r.weights.remove(class)
	}
}

func (r *consistentHash[D]) Route(dests []D, q Query) []D {
	if r.weights.isEmpty() {
		return dests
	}
	hash := r.source.hash(q)
	if len(r.weights.items) == 1 {
		winner, _ := r.weights.items[0].findBest(hash)
		return append(dests, winner.dest)
	}
	var winner *candidate[D]
	var winning float64
	for _, class := range r.weights.items {
		c, draw := class.findBest(hash)
		uniform := (float64(draw>>12) + 0.5) / (1 << 52)
		if score := math.Log(uniform) / c.weight; winner == nil || score > winning {
			winner, winning = c, score
		}
	}
	return append(dests, winner.dest)
}

func (r *consistentHash[D]) KeyOnly() bool { return r.source.part == hashKey }

// findBest returns the candidate with the highest draw for a message.
func (w *weightClass[D]) findBest(hash uint64) (*candidate[D], uint64) {
	var winner int
	var highest uint64
	for i := range w.items {
		if draw := mix(w.items[i].seed ^ hash); draw > highest {
			winner, highest = i, draw
		}
	}
	return &w.items[winner], highest
}

// mix is the SplitMix64 finaliser. Changing it would send existing keys to other queues.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
