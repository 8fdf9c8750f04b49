package nodedir

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/settmq/sett/cluster/internal/peer"
)

// ListRaftResetSteps returns the steps that give the node a new identity and an empty Raft state,
// and keep its store. The node can start after a crash between any two: either the corrupt RaftDir
// is still there and it rejoins again, or ResumeRaftReset completes the swap.
func (d Dir) ListRaftResetSteps(identity peer.Identity) []func() error {
	return []func() error{
		d.CleanUpSwap,
		func() error { return d.Save(IdentityFile, identity) }, // first, so the old id never has the new state
		func() error { return errors.Join(os.MkdirAll(d.Join(NewRaftDir), 0o700), d.Sync()) },
		func() error { return d.Save(filepath.Join(NewRaftDir, filepath.Base(LogResetFile)), 0) },
		// CleanUpSwap deletes IncomingDir when the replica opens.
		func() error { return errors.Join(os.Rename(d.Join(RaftDir), d.Join(IncomingDir)), d.Sync()) },
		d.ResumeRaftReset,
	}
}

// ResumeRaftReset completes a reset that has already removed RaftDir, and cancels one that has not.
func (d Dir) ResumeRaftReset() error {
	switch {
	case !d.Has(NewRaftDir):
		return nil
	case d.Has(RaftDir):
		return d.Remove(NewRaftDir)
	}
	return errors.Join(os.Rename(d.Join(NewRaftDir), d.Join(RaftDir)), d.Sync())
}
