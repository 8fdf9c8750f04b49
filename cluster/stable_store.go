package cluster

import (
	"maps"
	"strconv"
	"sync"

	"github.com/settmq/sett/cluster/internal/nodedir"
)

// Raft's keys for a vote. It sets the term and then the candidate, before it grants the vote. One
// write for both is atomic, and saves two syncs in an election.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

// A stableStore implements raft.StableStore in nodedir.VotesFile. It holds the current term, the last vote and the
// duration of the vote hold-off.
type stableStore struct {
	dir  nodedir.Dir
	disk *diskMonitor

	mu              sync.Mutex
	values          map[string]string
	pendingVoteTerm string // stored together with the candidate, which Raft sets next
}

func loadStableStore(dir nodedir.Dir, disk *diskMonitor) (*stableStore, error) {
	s := &stableStore{dir: dir, disk: disk, values: map[string]string{}}
	return s, dir.Load(nodedir.VotesFile, &s.values)
}

func (s *stableStore) Set(key, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	newValues := maps.Clone(s.values)
	newValues[string(key)] = string(value)
	switch string(key) {
	case voteTermKey:
		s.pendingVoteTerm = string(value)
		return nil
	case voteCandidateKey:
		newValues[voteTermKey] = s.pendingVoteTerm
	}
	if maps.Equal(newValues, s.values) {
		return nil
	}
	save := func() error { return s.dir.Save(nodedir.VotesFile, newValues) }
	err := s.disk.track(targetMetadata, save)
	if err != nil { // Raft panics if it cannot store a term, and each attempt writes a whole new file
		err = s.disk.track(targetMetadata, save)
	}
	if err != nil {
		return err
	}
	s.values = newValues
	return nil
}

// scrub rewrites the file if it has changed on disk.
func (s *stableStore) scrub() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir.RewriteIfChanged(nodedir.VotesFile, s.values)
}

func (s *stableStore) Get(key []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value, ok := s.values[string(key)]; ok {
		return []byte(value), nil
	}
	return nil, nil
}

func (s *stableStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, strconv.AppendUint(nil, value, 10))
}

func (s *stableStore) GetUint64(key []byte) (uint64, error) {
	value, _ := s.Get(key)
	if value == nil {
		return 0, nil
	}
	return strconv.ParseUint(string(value), 10, 64)
}
