// Package kv is a Badger database with guards that make it safe for data that must not be lost. It is the only
// package that imports Badger, or knows its files and its log messages.
//
// Start with [DB]. Its [Writer] holds the one write transaction, and makes small batches durable in a redo log. A
// [View] reads at one version. [FileCheck] reads a stopped database without Badger.
//
// Badger is not trusted to report corruption or I/O errors. recoverFiles runs before it opens, tableGuard verifies
// reads, compactionGuard verifies compactions, and valueLogCollector verifies garbage collection. The guards depend
// on Badger's log calls and file formats, which badger_contract_test.go pins.
//
// Lock order: valueLogCollector.mu, Hooks.WriteMu, compactionGuard.mu, tableSet.updateMu, tableSet.mu.
//
// # Durability guards
//
//   - DB.Sync in Badger misses a rotated memtable, and WriteBatch is not atomic. Every write is a synced transaction.
//   - A failed sync of the value log is only logged, and pointers to the values are still committed. The log is
//     written and synced again before that, or the process aborts. Any error in Badger's log fails that commit and
//     all later ones.
//   - On macOS, msync leaves the data in the drive's cache. F_FULLFSYNC is called after each write to the value log,
//     the memtable's log and the redo log.
//   - New log files get no directory sync. The directory is synced before the commit returns.
//   - Opening replays writes that were never synced. They are synced first.
//   - An empty log file makes opening fail. Such files are removed first.
//   - An open iterator keeps the log of a flushed memtable, and replaying it restores deleted keys. Opening removes
//     each log whose transactions are already in a table.
//   - A full disk is a SIGBUS, and a table that cannot be created is lost. The thresholds of package diskspace are
//     checked before opening, each commit and each table of a compaction. Connections leave descriptors free.
//
// # Value-log guards
//
//   - A corrupt value reads as empty. No value is stored empty, so its entries are reported as corrupt, and the rest
//     are served.
//   - Opening and garbage collection drop all values after a corrupt one. The newest log is sealed before opening. A
//     log is verified before it is collected, and stays while it has live values after the corruption.
//   - Garbage collection can restore a deleted value. Records never enter the value log, and the store sweeps orphans.
//   - Garbage collection considers only the log with the most dead bytes, and the counts are never synced. The counts
//     of logs that cannot be collected are subtracted meanwhile, and the store syncs the counts.
//   - Starting a collection is a data race with a commit, though either outcome is safe. Commits pause for 1 ms.
//
// # Space and performance guards
//
//   - Deleting frees nothing in an idle database. The store counts dead bytes, pads the memtable until it is flushed,
//     flattens the tree and collects the value logs.
//   - What a compaction keeps for a snapshot can stay in the last level forever. After a backup or a start,
//     reclaiming rewrites the tables from keyspace.Page to keyspace.Padding once.
//   - A compaction deletes nothing until it ends. Reclaiming waits until the live keys that it would rewrite fit in
//     the free space, which they do once queues have been drained.
//   - DropPrefix stalls reads and writes and leaks space. It is not used.
//   - Iterators visit deleted keys. Blocks are read by key, and a delay index tracks the position of its first run.
//   - Compacting one table rewrites all tables that its keys span. Runs have the last keyspace.
//   - A small commit can write a hundred times its size. logPrefetcher prevents that, and the engine batches the
//     writes that no client waits for.
package kv
