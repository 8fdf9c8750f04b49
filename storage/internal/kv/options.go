package kv

import (
	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/settmq/sett/storage/codec"
)

const (
	// Badger keeps eight table builders of twice the table size, and triples any that overflows,
	// so a memtable must fit in one.
	tableSize = 2 << 20
	// MemtableSize is the size at which Badger flushes a memtable.
	MemtableSize = 3 * tableSize / 2

	// ValueLogSize is the size at which Badger starts a new value log.
	ValueLogSize = 32 << 20

	// Shorter values stay in Badger's tree and take one sync, where the value log takes two.
	// Longer ones would cost more than that in compaction.
	valueThreshold = codec.ValueLogThreshold
)

func badgerOptions(dir string, log badger.Logger) badger.Options {
	o := badger.DefaultOptions(dir)
	o.Logger = log
	o.SyncWrites = true      // DB.Sync would miss a memtable that has just been rotated
	o.BypassLockGuard = true // the directory is locked before anything in it is touched
	o.DetectConflicts = false
	o.MetricsEnabled = false
	o.MemTableSize = MemtableSize
	o.NumMemtables = 2
	o.NumCompactors = 2
	o.BaseTableSize = tableSize
	o.TableSizeMultiplier = 1
	o.LevelSizeMultiplier = 6 // a compaction takes a builder for every three tables that it overlaps
	o.ValueLogFileSize = ValueLogSize
	o.ValueThreshold = valueThreshold
	o.Compression = options.None
	o.BlockCacheSize = 0
	o.VerifyValueChecksum = true
	o.ChecksumVerificationMode = options.OnBlockRead // the store verifies whole tables itself
	return o
}
