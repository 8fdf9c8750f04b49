package routing

import "sync"

type nodeSet[D comparable] map[*topicNode[D]]struct{}

// A topicMatch is one walk of the trie. A position in the key is the offset at which a word starts,
// or len(key)+1 once all words are used.
//
// The walk enters each # node once, at the earliest position it can, which covers all later ones.
// So it meets a node at most once for each word of the key, and reports no binding twice.
type topicMatch[D comparable] struct {
	key     []byte
	pool    *sync.Pool
	visited nodeSet[D] // borrowed only when a pattern has a second #
}

func (r *topic[D]) Route(dests []D, q Query) []D {
	m := topicMatch[D]{key: q.Key, pool: &r.visited}
	start := 0
	if len(q.Key) == 0 {
		start = 1 // the empty key has no words, rather than one empty word
	}
	dests = m.walk(dests, &r.root, start, false)
	if m.visited != nil {
		clear(m.visited)
		r.visited.Put(m.visited)
	}
	return dests
}

// walk appends the bindings at or below n that match the key from the position at.
func (m *topicMatch[D]) walk(dests []D, n *topicNode[D], at int, belowHash bool) []D {
	for n != nil {
		if n.hash != nil && (!belowHash || m.firstVisit(n.hash)) {
			dests = m.walkHash(dests, n.hash, at)
		}
		if at > len(m.key) {
			return n.bound.appendTo(dests)
		}
		end := m.wordEnd(at)
		next := n.literalChild(m.key[at:end])
		if next == nil {
			next = n.star
		} else if n.star != nil {
			dests = m.walk(dests, n.star, end+1, belowHash)
		}
		n, at = next, end+1
	}
	return dests
}

// walkHash lets the # node n stand for each possible number of words.
func (m *topicMatch[D]) walkHash(dests []D, n *topicNode[D], at int) []D {
	if !n.isLeaf() {
		for at <= len(m.key) {
			end := m.wordEnd(at)
			if next := n.literalChild(m.key[at:end]); next != nil {
				dests = m.walk(dests, next, end+1, true)
			}
			if n.star != nil {
				dests = m.walk(dests, n.star, end+1, true)
			}
			at = end + 1
		}
	}
	return n.bound.appendTo(dests)
}

// wordEnd is a plain loop because words are too short for bytes.IndexByte to pay.
func (m *topicMatch[D]) wordEnd(at int) int {
	key := m.key
	for uint(at) < uint(len(key)) && key[at] != '.' {
		at++
	}
	return at
}

func (m *topicMatch[D]) firstVisit(n *topicNode[D]) bool {
	if m.visited == nil {
		m.visited = m.pool.Get().(nodeSet[D])
	}
	before := len(m.visited)
	m.visited[n] = struct{}{}
	return len(m.visited) > before
}

func (n *topicNode[D]) literalChild(word []byte) *topicNode[D] {
	if n.literal != nil && n.literal.word == string(word) {
		return n.literal
	}
	if n.wordFilter&hashWordToBit(word) == 0 {
		return nil
	}
	return n.literals.entries[string(word)]
}
