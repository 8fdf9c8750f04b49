package kv

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// A valueLogCollector runs Badger's garbage collection, and keeps the old log until the rewrite is
// verified. Badger drops each value that it cannot read or does not find in the tree, and deletes the
// log even if the sync of the moved values failed.
type valueLogCollector struct {
	dir    *Directory
	tables *tableGuard

	mu        sync.Mutex   // held during a rewrite
	rewritten map[int]bool // logs that Badger will delete when the last iterator closes
}

// isRewritten also forgets the logs that are gone.
func (c *valueLogCollector) isRewritten(number int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for other := range c.rewritten {
		if _, err := os.Stat(c.dir.valueLogPath(other)); os.IsNotExist(err) && other != number {
			delete(c.rewritten, other)
		}
	}
	return c.rewritten[number]
}

// checkCollectable returns ErrCorrupt if a live value follows corruption in a log.
func (c *valueLogCollector) checkCollectable(number int) error {
	path := c.dir.valueLogPath(number)
	state, err := scanValueLog(path, nil)
	if err != nil {
		return err
	}
	for _, key := range state.keysAfterCorruption {
		live, err := c.isInTree(y.ParseKey(key), y.ParseTs(key))
		if err != nil {
			return err
		}
		if live {
			return fmt.Errorf("%w in %s, which is kept until its messages are gone", codec.ErrCorrupt, path)
		}
	}
	return nil
}

func (c *valueLogCollector) isInTree(key []byte, version uint64) (found bool, _ error) {
	txn := c.tables.db.NewTransactionAt(version, false)
	defer txn.Discard()
	err := c.tables.read(func() (keyspace.Range, error) {
		item, err := txn.Get(key)
		found = err == nil && item.Version() == version
		if errors.Is(err, badger.ErrKeyNotFound) {
			err = nil
		}
		return keyspace.Range{From: key, To: key}, err
	})
	return found, err
}

// rewrite moves the live values out of the log that Badger picks. verify must complete the durability
// of Badger's writes. If the result cannot be trusted, the store fails and the log is never deleted.
func (c *valueLogCollector) rewrite(log *badgerLog, verify func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	pin := c.tables.pinFiles()
	if pin == nil {
		return c.tables.err()
	}
	var rewriteErr error
	log.rewrittenLog.Store(0)
	err := c.tables.readOnce(keyspace.Range{From: []byte{keyspace.Page}, To: keyspace.PrefixRange(keyspace.Chunk).To}, func() error {
		rewriteErr = c.tables.db.RunValueLogGC(collectRatio)
		return nil
	})
	number := int(log.rewrittenLog.Load())
	if number == 0 || rewriteErr != nil { // Badger has not marked a log for deletion
		pin.Close()
		return errors.Join(err, rewriteErr)
	}

	c.rewritten[number] = true
	// Badger has zeroed the log's count, so that a crash before its deletion would leave it for good.
	countErr := c.dir.markAllGarbage(number)
	if err == nil {
		err = c.checkCollectable(number)
	}
	if err == nil {
		err = verify()
	}
	if err != nil {
		return c.tables.fail(fmt.Errorf("cannot verify the rewrite of %s, which a restart keeps: %v", c.dir.valueLogPath(number), err)) //nolint:errorlint // no data is lost
	}
	pin.Close()
	return countErr
}

// markAllGarbage counts a whole log as dead. Collecting it checks each value all the same.
func (d *Directory) markAllGarbage(number int) error {
	info, err := os.Stat(d.valueLogPath(number))
	if err != nil {
		return err
	}
	return d.addGarbage([]ValueLogStats{{Number: number, DeadBytes: info.Size()}}, 1)
}
