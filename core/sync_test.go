package core_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

// startSync starts a client's Sync, and returns where its result will be.
func startSync(c *core.Client) chan error {
	done := make(chan error, 1)
	go func() { done <- c.Sync() }()
	return done
}

func leaseOne(t *testing.T, c *core.Client, queue string) []string {
	t.Helper()
	batch, err := c.Poll(context.Background(), queue, core.LeaseOptions{Max: 1, Lease: time.Hour}, 0)
	require.NoError(t, err)
	require.Equal(t, 1, len(batch), "leases")
	return []string{batch[0].Receipt}
}

// Each case makes a change that Sync must not report before the store has it. There is a stored
// message in jobs, and the queues' counts are those after the change and a crash.
func TestSyncWaitsForTheDisk(t *testing.T) {
	ack := func(t *testing.T, c *core.Client, queue string, receipts []string) {
		lost, err := c.AckLeases(queue, receipts)
		require.NoError(t, err)
		require.Nil(t, lost, "lost")
	}
	for name, c := range map[string]struct {
		act        func(t *testing.T, r *fixture, c *core.Client)
		jobs, dead int64
	}{
		"ack": {act: func(t *testing.T, _ *fixture, c *core.Client) { ack(t, c, "jobs", leaseOne(t, c, "jobs")) }},
		"repeated ack": {act: func(t *testing.T, r *fixture, c *core.Client) {
			receipts := leaseOne(t, c, "jobs")
			ack(t, r.Client, "jobs", receipts)
			r.advance(time.Second)
			ack(t, c, "jobs", receipts)
		}},
		"ack of a fresh dead letter": {act: func(t *testing.T, r *fixture, c *core.Client) {
			r.Settle(r.getMessage("jobs"), core.Rejected)
			ack(t, c, "dead", leaseOne(t, c, "dead"))
		}},
		"dead-lettering": {dead: 1, act: func(t *testing.T, _ *fixture, c *core.Client) {
			_, err := c.DeadLetterLeases("jobs", leaseOne(t, c, "jobs"))
			require.NoError(t, err)
		}},
		"move": {dead: 1, act: func(t *testing.T, _ *fixture, c *core.Client) {
			_, err := c.Move(context.Background(), "jobs", "dead", 1)
			require.NoError(t, err)
		}},
		"purge": {act: func(t *testing.T, _ *fixture, c *core.Client) {
			_, err := c.Purge("jobs")
			require.NoError(t, err)
		}},
		"transaction": {jobs: 1, dead: 1, act: func(t *testing.T, r *fixture, c *core.Client) {
			var tx core.Transaction
			require.NoError(t, c.Stage(&tx, r.newRequest("dead", persistent(), nil)))
			_, err := c.Commit(&tx)
			require.NoError(t, err)
		}},
		"declaration that another is making": {jobs: 1, act: func(t *testing.T, r *fixture, c *core.Client) {
			for _, c := range []*core.Client{r.Client, c} {
				_, err := c.DeclareQueue(spec.Queue{Name: "new", Durable: true})
				require.NoError(t, err)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runInFakeTime(t, func(t *testing.T, r *fixture) {
				r.declare("dead", nil)
				r.declare("jobs", withDeadLetterQueue(field.Table{}))
				r.markConsumed("jobs")
				r.markConsumed("dead")
				r.send(r.newRequest("jobs", persistent(), nil), nil)
				require.NoError(t, r.broker.Checkpoint())

				r.disk.blockCommits()
				client := r.connect()
				c.act(t, r, client)
				done := startSync(client)
				r.advance(time.Second)
				require.Equal(t, 0, len(done), "syncs that have returned")
				r.disk.unblockCommits()
				require.NoError(t, <-done)
				r.crash()
				r.startAfter(time.Second)
				require.Equal(t, [2]int64{c.jobs, c.dead}, [2]int64{r.getCounts("jobs").Ready, r.getCounts("dead").Ready}, "messages")
			})
		})
	}
}

func TestCloseWaitsForASlowLastCommit(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		r.declare("jobs", nil)
		r.markConsumed("jobs") // which leaves Close a record to write
		require.NoError(t, r.broker.Checkpoint())
		r.disk.blockCommits()
		time.AfterFunc(time.Minute, r.disk.unblockCommits) // many sweeps fall due meanwhile
		r.stop()
	})
}
