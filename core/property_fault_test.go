package core_test

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/props"
)

// injectFault takes one of the steps that are rare, so that backlogs build up between them.
func (e *modelTest) injectFault(t *rapid.T) {
	steps := map[string]func(*rapid.T){"crash": e.crashAndRecover, "restart": e.restart, "purge": e.purge, "spill": e.spill}
	steps[rapid.SampledFrom([]string{"crash", "restart", "crash", "purge", "spill"}).Draw(t, "upset")](t)
}

func (e *modelTest) purge(t *rapid.T) {
	queue := drawQueue(t)
	stays := e.model.takeReady(queue, len(e.letters))
	if queue == work {
		stays, e.model.delayed = append(stays, e.model.delayed...), nil
	}
	count, err := e.Purge(queue)
	require.NoError(t, err)
	require.NoError(t, e.Sync())
	require.Equal(t, int64(len(stays)), count, "purged")
	e.model.erase(stays)
}

// spill makes the broker write its transient messages. A message counts once for each queue that
// has it, and is stored once.
func (e *modelTest) spill(t *rapid.T) {
	c := e.connect()
	defer c.Close()
	for range 16 {
		_, err := c.Watch("amq.fanout", "", nil)
		require.NoError(t, err)
	}
	d, err := c.NewPublishRequest("amq.fanout", "", &props.Properties{}, make([]byte, 1<<20))
	require.NoError(t, err)
	require.NoError(t, send(c, &d, nil))
	c.Flush()
	e.advance(0)
}

func (e *modelTest) restart(*rapid.T) {
	e.broker.Drain()
	for _, queue := range modelQueues() {
		e.applyDisposition(e.model.unacked[queue], core.Failed)
	}
	clear(e.model.unacked)
	e.stop()
	e.startAfter(tick)
	e.model.dropTransient()
	e.model.synced()
	e.model.advance(tick)
}

// crashAndRecover checks that what is left is something that a crash may leave, and goes on from
// there. The broker is down until every delay and every time to live has ended.
func (e *modelTest) crashAndRecover(t *rapid.T) {
	e.crash()
	e.startAfter(10 * tick)
	old := e.model
	e.model = newModel()
	for _, queue := range modelQueues() {
		var previous *modelEntry
		e.browse(queue, 1000, func(b core.BrowsedMessage) {
			s := e.model.enqueue(e.findModelMessage(b.Message), queue, 0)
			s.returns, s.redelivered = b.Attempt-1, b.Redelivered
			previous = checkSurvivor(t, s, old.trails[s.id], previous)
			delete(old.trails, s.id)
		})
	}
	for id, trail := range old.trails {
		if !old.inDoubt[id] {
			t.Fatalf("message %d is lost from %s", id, trail[len(trail)-1].queue)
		}
	}
	require.NoError(t, e.broker.Checkpoint())
	e.model.synced()
}

// checkSurvivor returns the model entry that the next survivor must come after.
func checkSurvivor(t *rapid.T, found *modelEntry, trail []*modelEntry, previous *modelEntry) *modelEntry {
	if len(trail) == 0 {
		t.Fatalf("message %d in %s is transient, settled or a second copy", found.id, found.queue)
	}
	if first := trail[0]; len(trail) == 1 && first.queue == found.queue && first.redelivered && !found.redelivered {
		t.Fatalf("message %d in %s is not marked as redelivered", found.id, found.queue)
	}
	// These may have arrived during the recovery, and so in any order.
	if slices.ContainsFunc(trail, func(s *modelEntry) bool {
		return found.queue == dead && (s.queue == capped || s.queue == brief) || found.queue == work && s.delayed
	}) {
		return previous
	}
	for _, s := range trail {
		inOrder := previous == nil || s.rank() < previous.rank() || s.rank() == previous.rank() && s.order > previous.order
		if s.queue == found.queue && inOrder && s.safeReturns <= found.returns && found.returns <= s.returns {
			return s
		}
	}
	t.Fatalf("%+v does not follow from its last stay, %+v, after %+v", *found, *trail[len(trail)-1], previous)
	return nil
}
