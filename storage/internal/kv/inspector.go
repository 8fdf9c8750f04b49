package kv

import (
	"os"

	"github.com/dgraph-io/badger/v4"

	"github.com/settmq/sett/internal/datadir"
)

// An Inspector exposes a DB's internals to the storage package's fault-injection tests. No other code uses it.
type Inspector struct{ db *DB }

// Inspect returns the DB's Inspector.
func (db *DB) Inspect() Inspector { return Inspector{db} }

// Badger returns the unguarded database.
func (i Inspector) Badger() *badger.DB { return i.db.badger }

// RefreshTables makes the guard verify the tables that Badger has created since the last call.
func (i Inspector) RefreshTables() error { return i.db.tables.refresh() }

// ListTablePaths returns the tables that the guard knows, in the order in which it found them.
func (i Inspector) ListTablePaths() (paths []string) {
	for _, file := range i.db.tables.list() {
		paths = append(paths, file.path)
	}
	return paths
}

// PendingFlushCount returns the number of memtables whose tables the guard has yet to find.
func (i Inspector) PendingFlushCount() int64 { return i.db.tables.pendingFlushes.Load() }

// FailFlush acts as if a memtable flush had failed with cause.
func (i Inspector) FailFlush(cause error) { i.db.tables.compactions.failFlush(cause) }

// BeginClose makes the compaction guard act as if Badger were closing, and returns the pin that it takes.
func (i Inspector) BeginClose() *badger.Iterator {
	i.db.tables.compactions.beginClose()
	return i.db.tables.compactions.closingPin
}

// WriteRollback writes a rollback record with the given level for each table id.
func (i Inspector) WriteRollback(levels map[uint64]int) error {
	return i.db.dir.writeRollback(rollbackRecord{tables: levels})
}

// RewrittenLogNumber returns the value log that garbage collection last began to rewrite.
func (i Inspector) RewrittenLogNumber() int { return int(i.db.badgerLog.rewrittenLog.Load()) }

// ListGarbageLogs returns the value logs that have dead bytes.
func (i Inspector) ListGarbageLogs() ([]ValueLogStats, error) { return i.db.dir.listGarbageLogs() }

// FindNewestLogs returns the numbers of the newest value log and memtable log.
func (i Inspector) FindNewestLogs() (valueLog, memtable int, err error) { return i.db.dir.newestLogs() }

// SetCacheFlusher replaces the function that flushes the drive's cache after each write.
func (i Inspector) SetCacheFlusher(flush datadir.CacheFlusher) { i.db.dir.cacheFlusher = flush }

// SwapDirectoryFile replaces the descriptor through which the directory is synced.
func (i Inspector) SwapDirectoryFile(file *os.File) (previous *os.File) {
	previous, i.db.dir.file = i.db.dir.file, file
	return previous
}

// SwapRedoFile replaces the descriptor through which the redo log is written.
func (i Inspector) SwapRedoFile(file *os.File) (previous *os.File) {
	previous, i.db.writer.redo.file = i.db.writer.redo.file, file
	return previous
}

// RedoLogEnd returns the offset after the redo log's last synced record.
func (i Inspector) RedoLogEnd() int { return i.db.writer.redo.end }

// ParseTable returns the blocks of a table, the first key of each, and its Bloom filter, as subslices of table.
func (Inspector) ParseTable(table []byte) (blocks, firstKeys [][]byte, filter []byte, _ error) {
	index, err := parseTableIndex(table)
	if err != nil {
		return nil, nil, nil, err
	}
	for i := range index.OffsetsLength() {
		firstKey, block := index.getBlock(i)
		blocks, firstKeys = append(blocks, block), append(firstKeys, firstKey)
	}
	return blocks, firstKeys, index.BloomFilterBytes(), nil
}
