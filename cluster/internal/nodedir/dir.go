package nodedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage"
)

// The names in a node's directory. The package comment describes them.
const (
	FormatFile   = datadir.FormatFile
	IdentityFile = "IDENTITY"
	RaftDir      = "raft"
	VotesFile    = RaftDir + "/votes"
	PeersFile    = RaftDir + "/peers"
	LogResetFile = RaftDir + "/copied"
	LogDir       = RaftDir + "/log"
	SnapshotsDir = RaftDir + "/snapshots"
	NewRaftDir   = RaftDir + ".new"
	StoreDir     = "store"
	IncomingDir  = "incoming"
	RetiredDir   = "retired"
)

// A Dir is a node's data directory.
type Dir string

// IsNode reports whether FORMAT is that of a cluster node.
func (d Dir) IsNode() bool {
	format, _, _ := datadir.ReadFormat(string(d))
	_, isNode := ParseFormatLine(format)
	return isNode
}

// HoldsData reports whether the directory has a store, a single node's or a replica.
func (d Dir) HoldsData() bool {
	return d.Has(StoreDir, FormatFile) || d.Has(FormatFile) && !d.IsNode()
}

// Join returns the path of a name in the directory.
func (d Dir) Join(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}

// Has reports whether the file or subdirectory exists.
func (d Dir) Has(names ...string) bool {
	_, err := os.Stat(d.Join(names...))
	return err == nil
}

// Sync makes the entries of a subdirectory durable, or without names those of d itself.
func (d Dir) Sync(names ...string) error { return datadir.Sync(d.Join(names...)) }

// Remove durably deletes a file or a subdirectory.
func (d Dir) Remove(name string) error {
	return errors.Join(os.RemoveAll(d.Join(name)), d.Sync(filepath.Dir(name)))
}

// Save atomically and durably replaces a file with value, as JSON with a checksum.
func (d Dir) Save(name string, value any) error {
	data, err := encodeMetadata(value)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(d.Join(name), data, 0o600, renameio.WithTempDir(string(d))); err != nil {
		return err
	}
	return d.Sync(filepath.Dir(name))
}

// Load decodes a file that Save has written. If the file does not exist, value is unchanged.
func (d Dir) Load(name string, value any) error {
	data, err := os.ReadFile(d.Join(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := decodeMetadata(data, value); err != nil {
		return fmt.Errorf("%w in %s: %w; %s", ErrCorruptMetadata, d.Join(name), err, Remedy)
	}
	return nil
}

// LoadIdentity returns the identity of the node at address, and creates one if there is none. It initializes an
// empty directory, and does not modify a single node's.
func (d Dir) LoadIdentity(address string) (identity peer.Identity, err error) {
	if !d.IsNode() {
		if empty, err := storage.CheckFormat(string(d)); err != nil || !empty {
			return peer.Identity{ID: peer.NewID(address)}, err
		}
		if err := datadir.WriteFormat(string(d), BaseFormatLine); err != nil {
			return identity, err
		}
	}
	if err := d.ResumeRaftReset(); err != nil {
		return identity, err
	}
	switch err := d.Load(IdentityFile, &identity); {
	case err != nil:
		return identity, err
	case identity.ID == "" && d.Has(RaftDir):
		return identity, NewIncompleteError("%s is missing", IdentityFile)
	case identity.Cluster != "" && !d.Has(RaftDir):
		return identity, NewIncompleteError("%s is missing", RaftDir)
	case identity.ID.Address() == address:
		return identity, nil
	case identity.Cluster != "":
		return identity, fmt.Errorf("it is that of the node at %s, not %s; a node that moves starts with an empty directory", identity.ID.Address(), address)
	}
	identity.ID = peer.NewID(address)
	return identity, d.Save(IdentityFile, identity)
}

// Remedy ends the errors about a directory that a node cannot start on.
const Remedy = "if other nodes have the data, empty the directory and this one gets it from them; " +
	"if not, its store/ can be served as a single node's, without the last seconds"

// NewIncompleteError reports that the node's files are inconsistent with each other. format and args
// describe the check that failed.
func NewIncompleteError(format string, args ...any) error {
	return fmt.Errorf("a part of it is missing (%s); %s", fmt.Sprintf(format, args...), Remedy)
}
