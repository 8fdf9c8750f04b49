package routing

import (
	"slices"
	"strings"
	"sync"

	"github.com/settmq/sett/core/field"
)

// topic routes by patterns of dotted words, in which * is one word and # is any number of them.
type topic[D comparable] struct {
	root    topicNode[D]
	visited sync.Pool // of nodeSet[D]
}

// A topicNode stands for the pattern that the path to it spells.
type topicNode[D comparable] struct {
	word       string
	star, hash *topicNode[D]
	literal    *topicNode[D] // one literal child lives outside the map, as most nodes have no other
	literals   index[string, *topicNode[D]]
	wordFilter uint64 // of the words that literals has held, which spares most look-ups that would miss
	bound      multiset[D]
}

func newTopic[D comparable]() *topic[D] {
	return &topic[D]{visited: sync.Pool{New: func() any { return nodeSet[D]{} }}}
}

// patternWords splits a binding key, and shortens each run of # to the one # that means the same.
func patternWords(key string) []string {
	if key == "" {
		return nil
	}
	return slices.CompactFunc(strings.Split(key, "."), func(a, b string) bool { return a == "#" && b == "#" })
}

func (r *topic[D]) Bind(key string, _ field.Table, dest D) error {
	n := &r.root
	for _, word := range patternWords(key) {
		child := n.child(word)
		if child == nil {
			child = &topicNode[D]{word: word}
			n.attach(child)
		}
		n = child
	}
	n.bound.add(dest)
	return nil
}

func (r *topic[D]) Unbind(key string, _ field.Table, dest D) {
	r.root.unbind(patternWords(key), dest)
}

func (*topic[D]) KeyOnly() bool { return true }

func (n *topicNode[D]) unbind(words []string, dest D) {
	if len(words) == 0 {
		n.bound.remove(dest)
	} else if child := n.child(words[0]); child != nil {
		if child.unbind(words[1:], dest); child.bound.isEmpty() && child.isLeaf() {
			n.detach(child)
		}
	}
}

// hashWordToBit is a hash of a word, to one bit, that costs next to nothing.
func hashWordToBit[Word string | []byte](word Word) uint64 {
	if len(word) == 0 {
		return 1
	}
	return 1 << ((int(word[0]) + 11*len(word)) % 64)
}

func (n *topicNode[D]) isLeaf() bool {
	return n.star == nil && n.hash == nil && n.literal == nil && n.literals.entries == nil
}

func (n *topicNode[D]) child(word string) *topicNode[D] {
	switch {
	case word == "*":
		return n.star
	case word == "#":
		return n.hash
	case n.literal != nil && n.literal.word == word:
		return n.literal
	}
	return n.literals.entries[word]
}

func (n *topicNode[D]) attach(child *topicNode[D]) {
	switch {
	case child.word == "*":
		n.star = child
	case child.word == "#":
		n.hash = child
	case n.literal == nil:
		n.literal = child
	default:
		n.literals.put(child.word, child)
		n.wordFilter |= hashWordToBit(child.word)
	}
}

func (n *topicNode[D]) detach(child *topicNode[D]) {
	switch child {
	case n.star:
		n.star = nil
	case n.hash:
		n.hash = nil
	case n.literal:
		n.literal = nil
	default:
		n.literals.remove(child.word)
	}
}
