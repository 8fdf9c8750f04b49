package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/settmq/sett/internal/datadir"
	"github.com/settmq/sett/storage/internal/diskspace"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

// Restore fills an empty or missing directory from a backup. If it fails, it removes what it has written. An
// *IncompleteError is not a failure: the directory then has all that the backup holds.
func Restore(path string, r io.Reader) (err error) {
	defer func() { err = datadir.WrapError(path, err) }()
	_, err = os.Stat(path)
	created := errors.Is(err, fs.ErrNotExist)
	dir, err := kv.LockDirectory(path)
	if err != nil {
		return err
	}
	s := newStore(Config{}, dir, diskspace.MeasureFree)
	defer s.Close()
	if entries, err := dir.ListEntries(); err != nil {
		return err
	} else if len(entries) > 0 {
		return fmt.Errorf("it is not empty: it holds %q", entries[0].Name())
	}

	problems, err := s.restore(r)
	if s.writer != nil {
		err = errors.Join(err, s.db.FlushAndClose())
	}
	if err == nil {
		// This comes last, so that Open refuses what a crash leaves half restored.
		err = dir.WriteFormat()
	}
	if err != nil {
		entries, _ := dir.ListEntries()
		for _, e := range entries {
			_ = os.RemoveAll(dir.Join(e.Name()))
		}
		if created {
			_ = os.Remove(path)
		}
		return err
	}
	return problems.toError()
}

func (s *Store) restore(r io.Reader) (Problems, error) {
	in, err := newBackupReader(r)
	if err != nil {
		return nil, err
	}
	request := diskspace.Request{Bytes: kv.MaxValueLogBytes, MinFree: diskspace.MinForSettling}
	if err := s.disk.Check(request); err != nil {
		return nil, err
	}
	if err := s.openDB(); err != nil {
		return nil, err
	}
	w := s.writer
	w.Clock = in.version // ids must stay below versions
	pages := map[uint64]struct{}{}
	problems, err := in.visitKeys(func(key, value []byte) error {
		if key[0] == keyspace.Page {
			pages[keyspace.ParseID(key)] = struct{}{}
		}
		before := w.CommittedVersion
		w.Put(key, value)
		if w.Err != nil || w.CommittedVersion == before {
			return w.Err
		}
		return s.disk.Check(request)
	})
	if err != nil {
		return nil, err
	}
	if err := w.commit(false); err != nil {
		return nil, err
	}
	if err := s.loadIndex(); err != nil || len(problems) > 0 {
		return problems, err
	}
	return s.findUnreferencedPages(pages)
}

// findUnreferencedPages detects a backup that an earlier release ended at a corrupt table, without
// saying so. A backup has only pages that its records refer to, and those records come later.
func (s *Store) findUnreferencedPages(pages map[uint64]struct{}) (problems Problems, _ error) {
	referenced, err := listDelayedPages(s.writer.Txn, func(runHeader) bool { return true })
	for _, id := range append(referenced, s.index.listCommittedPagesLocked(func(*block) bool { return true })...) {
		delete(pages, id)
	}
	if len(pages) > 0 {
		problems.Addf("the indexes of %d batches of messages are missing, because the store was corrupt when the backup was taken", len(pages))
	}
	return problems, err
}
