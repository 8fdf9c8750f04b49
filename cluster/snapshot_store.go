package cluster

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/settmq/sett/cluster/internal/nodedir"
)

// retainedSnapshotCount includes the previous snapshot, which Raft may have listed and be about to open.
const retainedSnapshotCount = 2

// A snapshotStore keeps Raft's snapshots, which have metadata and no content. Raft's files have no
// checksum of the metadata, which holds the members. So it is checked once against its own
// redundancy, and then served from memory.
type snapshotStore struct {
	dir   nodedir.Dir
	files *raft.FileSnapshotStore

	writeMu sync.Mutex // acquired before mu

	mu    sync.Mutex
	metas []*raft.SnapshotMeta // newest first
}

func openSnapshots(dir nodedir.Dir, log hclog.Logger) (*snapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir.Join(nodedir.RaftDir), retainedSnapshotCount, log)
	if err != nil {
		return nil, err
	}
	s := &snapshotStore{dir: dir, files: files}
	newest, err := s.readNewest()
	if newest != nil {
		s.metas = []*raft.SnapshotMeta{newest}
	}
	return s, err
}

// readNewest returns nil if there is no snapshot. Raft would silently use an older one in place of
// one that it cannot decode.
func (s *snapshotStore) readNewest() (*raft.SnapshotMeta, error) {
	names, err := s.listNames()
	if err != nil || len(names) == 0 {
		return nil, err
	}
	name := slices.MaxFunc(names, func(a, b string) int {
		return cmp.Or(compareSnapshots(parseSnapshotName(a), parseSnapshotName(b)), cmp.Compare(a, b))
	})
	listed, err := s.files.List()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(listed, func(meta *raft.SnapshotMeta) bool { return meta.ID == name })
	if i < 0 || !isSnapshotMetaConsistent(listed[i]) {
		return nil, fmt.Errorf("%w in %s", nodedir.ErrCorruptMetadata, s.dir.Join(nodedir.SnapshotsDir, name))
	}
	return listed[i], nil
}

// listNames omits the snapshots that are still being written.
func (s *snapshotStore) listNames() (names []string, _ error) {
	entries, err := os.ReadDir(s.dir.Join(nodedir.SnapshotsDir))
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasSuffix(entry.Name(), ".tmp") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func parseSnapshotName(name string) *raft.SnapshotMeta {
	var meta raft.SnapshotMeta
	_, _ = fmt.Sscanf(name, "%d-%d-", &meta.Term, &meta.Index) // any other name sorts first
	return &meta
}

func compareSnapshots(a, b *raft.SnapshotMeta) int {
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index))
}

// isSnapshotMetaConsistent compares the fields that repeat each other: ID has the term and the index, a
// member's address is its id, and Peers lists the voters.
func isSnapshotMetaConsistent(meta *raft.SnapshotMeta) bool {
	for _, server := range meta.Configuration.Servers {
		isListed := bytes.Contains(meta.Peers, []byte(server.Address))
		if string(server.ID) != string(server.Address) || server.Suffrage > raft.Nonvoter || isListed != (server.Suffrage == raft.Voter) {
			return false
		}
	}
	return meta.Version == raft.SnapshotVersionMax && meta.Size == 0 && len(meta.Configuration.Servers) > 0 &&
		meta.ConfigurationIndex > 0 && compareSnapshots(meta, parseSnapshotName(meta.ID)) == 0
}

// List implements raft.SnapshotStore.
func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.metas), nil
}

// newest returns the latest snapshot's metadata, with Index zero if there is none.
func (s *snapshotStore) newest() *raft.SnapshotMeta {
	if metas, _ := s.List(); len(metas) > 0 {
		return metas[0]
	}
	return &raft.SnapshotMeta{}
}

// Open implements raft.SnapshotStore.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	metas, _ := s.List()
	if i := slices.IndexFunc(metas, func(meta *raft.SnapshotMeta) bool { return meta.ID == id }); i >= 0 {
		return metas[i], io.NopCloser(bytes.NewReader(nil)), nil
	}
	return nil, nil, fmt.Errorf("snapshot %s has been deleted", id)
}

// Create implements raft.SnapshotStore.
func (s *snapshotStore) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.files.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	meta := &raft.SnapshotMeta{Version: version, ID: sink.ID(), Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}
	return snapshotSink{sink, s, meta}, nil
}

type snapshotSink struct {
	raft.SnapshotSink
	store *snapshotStore
	meta  *raft.SnapshotMeta
}

func (sink snapshotSink) Close() error {
	s := sink.store
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := sink.SnapshotSink.Close(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metas = slices.Insert(s.metas, 0, sink.meta)
	slices.SortStableFunc(s.metas, func(a, b *raft.SnapshotMeta) int { return compareSnapshots(b, a) })
	s.metas = s.metas[:min(len(s.metas), retainedSnapshotCount)]
	return nil
}

// scrub replaces all snapshots on disk with the newest in memory, if the newest there differs.
func (s *snapshotStore) scrub() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	expected := s.newest()
	actual, _ := s.readNewest()
	if expected.Index == 0 || actual != nil && compareSnapshots(actual, expected) == 0 &&
		actual.ConfigurationIndex == expected.ConfigurationIndex && reflect.DeepEqual(actual.Configuration, expected.Configuration) {
		return nil
	}
	names, err := s.listNames()
	if err != nil {
		return err
	}
	_, addresses := raft.NewInmemTransport("") // only encodes the addresses
	sink, err := s.files.Create(expected.Version, expected.Index, expected.Term, expected.Configuration, expected.ConfigurationIndex, addresses)
	if err != nil {
		return err
	}
	if err := sink.Close(); err != nil {
		return err
	}
	for _, name := range names {
		err = errors.Join(err, s.dir.Remove(nodedir.SnapshotsDir+"/"+name))
	}
	return err
}
