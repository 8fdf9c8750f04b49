package nodedir

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/settmq/sett/internal/datadir"
)

// ConvertToNode moves a single node's files into StoreDir, and writes a cluster node's FORMAT. It can be repeated
// after a crash.
func (d Dir) ConvertToNode() error {
	format, _, err := datadir.ReadFormat(string(d))
	if err == nil && !d.IsNode() {
		err = RunSteps(
			func() error { return os.MkdirAll(d.Join(StoreDir), 0o700) },
			func() error { return datadir.WriteFormat(d.Join(StoreDir), format) },
			func() error { return datadir.WriteFormat(string(d), BaseFormatLine) },
		)
	}
	if err != nil {
		return err
	}
	return d.moveStoreFiles(".", StoreDir)
}

// ConvertToSingleNode deletes the Raft state and the identity, and moves the store's files up from StoreDir. It
// can be repeated after a crash.
func (d Dir) ConvertToSingleNode() error {
	if d.Has(RaftDir) { // a rename removes it atomically
		if err := os.Rename(d.Join(RaftDir), d.Join(RetiredDir)); err != nil {
			return err
		}
	}
	return RunSteps(
		d.CleanUpSwap,
		func() error { return d.Remove(IdentityFile) },
		func() error { return d.moveStoreFiles(StoreDir, ".") },
		func() error {
			return os.Rename(d.Join(StoreDir, FormatFile), d.Join(FormatFile))
		},
		func() error { return errors.Join(os.Remove(d.Join(StoreDir)), d.Sync()) },
	)
}

// moveStoreFiles moves all entries except the node's own from one subdirectory to another.
func (d Dir) moveStoreFiles(from, to string) error {
	entries, err := datadir.Contents(d.Join(from))
	if err == nil {
		err = os.MkdirAll(d.Join(to), 0o700)
	}
	for _, e := range entries {
		isTempFile := strings.HasPrefix(e.Name(), ".") // left by an interrupted Save
		if err == nil && !isTempFile && !slices.Contains([]string{FormatFile, IdentityFile, RaftDir, StoreDir}, e.Name()) {
			err = os.Rename(d.Join(from, e.Name()), d.Join(to, e.Name()))
		}
	}
	return errors.Join(err, d.Sync(to), d.Sync(from))
}

// SwapStoreAndResetLog is SwapStore for a snapshot that is ahead of the log, sent by the leader of term.
func (d Dir) SwapStoreAndResetLog(term uint64) error {
	if err := d.MarkLogReset(term); err != nil {
		return err
	}
	return d.SwapStore()
}

// SwapStore renames StoreDir to RetiredDir, and IncomingDir to StoreDir. The store must be closed.
func (d Dir) SwapStore() error {
	if err := os.Rename(d.Join(StoreDir), d.Join(RetiredDir)); err != nil {
		return err
	}
	return errors.Join(os.Rename(d.Join(IncomingDir), d.Join(StoreDir)), d.Sync())
}

// CleanUpSwap deletes IncomingDir and RetiredDir. If a SwapStore was interrupted between its renames, it first
// restores the old store.
func (d Dir) CleanUpSwap() error {
	if d.Has(RetiredDir) && !d.Has(StoreDir) {
		if err := os.Rename(d.Join(RetiredDir), d.Join(StoreDir)); err != nil {
			return err
		}
	}
	if err := d.Sync(); err != nil { // make the renames durable before deleting anything
		return err
	}
	return errors.Join(os.RemoveAll(d.Join(IncomingDir)), os.RemoveAll(d.Join(RetiredDir)))
}

// RunSteps calls steps in order, and stops at the first error.
func RunSteps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// MarkLogReset creates LogResetFile, which exists from when the store is replaced until the log has been reset to
// start at the snapshot. It holds the term of the leader that sent the snapshot.
func (d Dir) MarkLogReset(term uint64) error { return d.Save(LogResetFile, term) }
