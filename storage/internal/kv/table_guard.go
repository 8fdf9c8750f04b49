package kv

import (
	"errors"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/storage/internal/keyspace"
)

var errRepairedDuringRead = errors.New("a table was repaired while it was being read")

// A tableGuard makes the answers of Badger's tree trustworthy. Badger takes a corrupt block for the
// end of its table, so a Get or an iterator silently misses keys, or finds older versions of them.
// The guard verifies what a read has passed over, repairs it, and repeats the read.
type tableGuard struct {
	*tableSet
	compactions *compactionGuard

	// db is set before opened is closed. It stays nil if Badger fails to open.
	db         *badger.DB
	opened     chan struct{}
	markOpened func()

	flushStarted chan struct{} // wakes watchFlushes
	stop         chan struct{}
	watcher      sync.WaitGroup
}

func newTableGuard(set *tableSet) *tableGuard {
	g := &tableGuard{
		tableSet: set,
		opened:   make(chan struct{}), flushStarted: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	g.markOpened = sync.OnceFunc(func() { close(g.opened) })
	g.compactions = newCompactionGuard(g)
	return g
}

// start takes the database that has just been opened, with the files that it was opened on.
func (g *tableGuard) start(db *badger.DB, files recoveredFiles) error {
	g.db = db
	defer g.markOpened()
	for range files.memtableCount {
		g.noteFlush()
	}
	err := g.addNewTables(db, files.tables)
	g.watcher.Go(g.watchFlushes)
	return err
}

// refresh adds the tables that Badger has created since the last call.
func (g *tableGuard) refresh() error { return g.addNewTables(g.db, nil) }

// noteFlush is called when a memtable is about to become a table. It must not block.
func (g *tableGuard) noteFlush() {
	g.pendingFlushes.Add(1)
	select {
	case g.flushStarted <- struct{}{}:
	default:
	}
}

// watchFlushes gives each flushed table its parity. Badger does not say when a flush ends, so the
// tables are polled while one is pending.
func (g *tableGuard) watchFlushes() {
	const pollInterval, idleInterval = 4 * time.Millisecond, time.Second
	for {
		interval := idleInterval
		if g.pendingFlushes.Load() > 0 {
			interval = pollInterval
		}
		select {
		case <-g.stop:
			return
		case <-g.flushStarted:
		case <-time.After(interval):
		}
		if g.refresh() != nil || g.err() != nil {
			return // every later call reports the failure
		}
	}
}

// beginClose is called while Badger can still open an iterator.
func (g *tableGuard) beginClose() {
	close(g.stop)
	g.watcher.Wait()
	g.compactions.beginClose()
}

// finishClose is called after Badger's last flush and compaction, while its tables are still open.
func (g *tableGuard) finishClose() {
	if g.refresh() == nil {
		_ = g.verifyManifest() // an error fails the set, which Close reports
	}
	g.compactions.finishClose()
	g.remove(func(*tableFile) bool { return true }, true)
}

// read runs scan, which returns the keys that it has passed over, until it has run over intact
// tables. scan must discard its earlier results each time.
func (g *tableGuard) read(scan func() (keyspace.Range, error)) error {
	var keys keyspace.Range
	return g.repeatUntilVerified(
		func() (err error) {
			keys, err = scan()
			return err
		},
		func() error { return g.verifyRange(keys) })
}

// lookUp is read for a Get of one key.
func (g *tableGuard) lookUp(key []byte, get func() error) error {
	return g.repeatUntilVerified(get, func() error {
		return g.verify(keyspace.Range{From: key, To: key}, func(file *tableFile) error { return file.verifyLookup(key) })
	})
}

// readOnce is read for a scan that cannot be repeated. It repairs the tables beforehand, and returns
// errRepairedDuringRead if they became corrupt during the scan.
func (g *tableGuard) readOnce(keys keyspace.Range, scan func() error) error {
	verify := func() error {
		if err := g.refresh(); err != nil {
			return err
		}
		return g.verifyRange(keys)
	}
	if err := verify(); err != nil {
		return err
	}
	return g.runVerified(scan, verify)
}

func (g *tableGuard) repeatUntilVerified(read, verify func() error) (err error) {
	const maxAttempts = 5
	for range maxAttempts {
		if err = g.runVerified(read, verify); !errors.Is(err, errRepairedDuringRead) {
			break
		}
	}
	return err
}

func (g *tableGuard) runVerified(read, verify func() error) error {
	sequence := g.waitForRepair()
	readErr, faultErr := runCatchingFault(read)
	if faultErr != nil { // Badger parses a block's trailer before it checks it
		verify = func() error { return g.verifyRange(keyspace.Range{}) }
	}
	if err := verify(); err != nil {
		return err
	}
	if g.pendingFlushes.Load() > 0 {
		if err := g.refresh(); err != nil {
			return err
		}
	}
	g.compactions.waitForVerification()
	switch {
	case g.err() != nil:
		return g.err()
	case g.repairSequence.Load() != sequence:
		return errRepairedDuringRead
	case faultErr != nil:
		panic(faultErr) // no table explains it, and Badger may have been left with a lock held
	}
	return readErr
}

// runCatchingFault keeps the error of read apart from a fault in it.
func runCatchingFault(read func() error) (readErr, faultErr error) {
	faultErr = catchFault(func() error {
		readErr = read()
		return nil
	})
	return readErr, faultErr
}

// A pin is an open iterator that reads nothing. Until it is closed Badger deletes no table or
// memtable log that existed when it was opened, and no value log.
type pin = *badger.Iterator

// pinFiles returns nil if Badger has no memtable, because it failed to create one.
func (g *tableGuard) pinFiles() (p pin) {
	_ = catchFault(func() error {
		p = g.db.NewTransactionAt(0, false).NewIterator(badger.IteratorOptions{})
		return nil
	})
	return p
}
