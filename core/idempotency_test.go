package core_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/store"
)

func (r *fixture) publishWithKey(exchange, routingKey, key, body string) core.PublishResult {
	r.t.Helper()
	d, err := r.NewPublishRequest(exchange, routingKey, new(persistent()), []byte(body))
	require.NoError(r.t, err)
	d.IdempotencyKey = key
	results, err := r.PublishAll(context.Background(), []core.PublishRequest{d})
	require.NoError(r.t, err)
	return results[0]
}

func TestIdempotencyKeyKeepsPartialProgressAcrossCrash(t *testing.T) {
	r := newFixture(t)
	r.declare("roomy", nil)
	r.declare("full", field.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	r.bindToFanout("roomy")
	r.bindToFanout("full")
	for range 3 {
		require.True(t, r.publishWithKey("amq.fanout", "", "k", "a").Rejected, "refused")
		r.crash()
		r.start()
		require.Equal(t, int64(1), r.getCounts("roomy").Ready, "ready in roomy")
	}
}

// The first release stored only the digest below, without a checksum of the body.
func TestIdempotencyKeyOfFirstReleaseDeduplicates(t *testing.T) {
	r := newFixture(t)
	r.declare("jobs", nil)
	inventory, err := r.store.Recover()
	require.NoError(t, err)
	vhostID := inventory.Records[0].Key.ID // virtual hosts are the first kind of record
	sum := sha256.Sum256(fmt.Appendf(nil, "%d \x00\x04jobs%s", vhostID, "k"))
	until := store.Instant(time.Now().Add(time.Minute).UnixNano())
	require.NoError(t, r.broker.Close())
	require.NoError(t, r.store.Commit([]store.Op{store.PutDedupKey{Key: store.KeyDigest(sum[:]), Until: until}}))
	r.closeStore()
	r.start()
	require.Equal(t, core.PublishResult{Duplicate: true}, r.publishWithKey("", "jobs", "k", "any body"), "result")
}

func BenchmarkPublishWithKey(b *testing.B) {
	r := newFixture(b)
	r.declare("jobs", nil)
	drafts, body, keyCount := make([]core.PublishRequest, 500), make([]byte, 256), 0
	for b.Loop() {
		for i := range drafts {
			drafts[i] = *r.newRequest("jobs", persistent(), body)
			drafts[i].IdempotencyKey = strconv.Itoa(keyCount)
			keyCount++
		}
		_, err := r.PublishAll(b.Context(), drafts)
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(keyCount), "ns/message")
}
