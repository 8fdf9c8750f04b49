// Package core is Sett's engine: virtual hosts, exchanges, bindings, queues and dispatch. It imports no
// sockets, HTTP or Badger. A front end translates its protocol into calls on a [Client], and the engine
// keeps durable state in a [store.Store].
//
// # Files
//
// The prefix of a file names its owner:
//
//	broker    Broker: start, recovery, shutdown, the clock, and flow control
//	catalog   what is declared (virtual hosts, exchanges, bindings, policies, users), and routing
//	client    what a front end calls: Client, CallBatch, publishes, confirms and transactions
//	queue     Queue and its components: enqueue, dispatch, settle, expiry, transfers and delays
//	subqueue  the entries of one priority of a queue, in memory and in the store
//	lease     deliveries that are held for a time instead of by a connection
//	commit    the commit pipeline: the scheduler, the committer goroutine, and a full disk
//
// Package spec validates declarations and lists the arguments. Package record has their stored forms.
//
// Start by following one message. [Client.Publish] routes it and calls Queue.tryEnqueue, which appends it to
// a subqueue's write buffer. Queue.advanceLocked dispatches it to a [Receiver], and [CallBatch.Settle] removes
// it. If it is persistent and still unsettled at its commit deadline, commitScheduler.runCommit writes it,
// together with all else that is due, and releases its [PendingConfirm] after the sync.
//
// # Call batches
//
// A call does not wake other goroutines. It records its side effects in the caller's [CallBatch], and the
// caller flushes that once for a whole batch of calls.
//
// # Lock order
//
// A goroutine acquires locks in this order:
//
//	blockedBatch.mu                only while the disk is full; held during a commit
//	commitScheduler.commitBarrier  read-locked by atomic sections, write-locked while the committer collects
//	transferState.batchMu or keyStripe.mu
//	catalog.mu
//	VHost.mu
//	Queue.mu                       never two at once
//	ConfirmTracker.mu, delayIndex.mu, frontEndTable.mu
//	idAllocator.mu, clock.mu
//	commitScheduler.mu, flowControl.mu, and any lock of a Receiver or a Confirmer
//
// Except for blockedBatch.mu, none is held while waiting for a sync or for a socket.
//
// A method whose name ends in Locked requires the lock that guards its receiver: VHost.mu for an exchange,
// a binding, a router or a Client, and Queue.mu for a subqueue, a lease or a Consumer. Data structures that
// are fields of a Queue, such as consumerSet and writeBuffer, are always used under Queue.mu and omit the suffix.
//
// # How a dead letter is committed atomically
//
// After a crash, a persistent message must be in its source queue or in its dead-letter queue, never in
// both or neither. No goroutine locks two queues, so the commit provides the atomicity:
//
//  1. Queue.discardLocked takes the message out of the delivery order and schedules a transfer. Its entry
//     stays live in the source subqueue, so a commit at this point still stores it there.
//  2. Once the queue is unlocked, CallBatch.runTransfers enters an atomic section ([CallBatch.RunAtomically]),
//     which read-locks the commit barrier. The committer cannot collect a batch until the section ends.
//  3. Queue.deadLetter routes a copy and enqueues it in each target, locking one at a time.
//  4. Queue.removeLocked settles the source entry, and marks the next commit as a full flush. That commit
//     collects every unwritten persistent entry, whatever its deadline, so it includes the copies. If the
//     source entry was never written, its publisher's confirm waits for that commit.
//  5. The committer passes the copies (store.Append) and the settlement (store.Settle) to one call of
//     Store.Commit, which is atomic. The settlement has Atomic set, so on a full disk it stays in the
//     blockedBatch with the copies, where an ordinary ack would bypass them.
//
// Retry backoffs, due delayed messages, moves and transactions use the same mechanism.
package core
