// Package storage implements store.Store. docs/storage.md describes the format on disk.
//
// A [Store] has four parts:
//
//   - The index is the in-memory state that readers see: the blocks of each subqueue and the size of each delay index.
//   - The applier turns the operations of a batch into writes, and into staged changes of the index.
//   - The writer makes those writes atomic, whatever their size.
//   - The maintainer merges, sweeps, reclaims space and scrubs in the background.
//
// Start with [Store.Commit] and [Store.Read]. Backups are in backup.go and restore.go, and the offline tools in
// check.go and repair.go. Everything that depends on Badger is in internal/kv.
//
// Bulk data (pages of entries, chunks of blobs) is live only while a small record refers to it. So a batch of any
// size can be staged first and made live atomically, and it is harmless that value-log garbage collection can
// restore a deleted value.
//
// Lock order: kv's valueLogCollector.mu, Store.writeMu, and then either index.mu or the locks of kv's table guards.
// writeMu is held across a sync, by Commit or by one bounded maintenance step. index.mu is never held across I/O, and
// is the only lock that a read of intact messages takes.
package storage
