package perf

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A fakeBroker accepts one publisher's batches and delivers them with zero latency.
type fakeBroker struct {
	blocksPublishes, dropsMessages bool

	meter     *meter
	batchSize int
	buffered  [][]byte
}

func (*fakeBroker) declareTopology(_ context.Context, t topology) (topology, error) { return t, nil }
func (*fakeBroker) deleteTopology(context.Context, topology) error                  { return nil }
func (*fakeBroker) close()                                                          {}
func (b *fakeBroker) finish(ctx context.Context) error                              { return b.flush(ctx) }

func (*fakeBroker) newConsumer(context.Context, Load, string, *meter) (func(context.Context) error, error) {
	return func(context.Context) error { return nil }, nil
}

func (b *fakeBroker) newPublisher(_ context.Context, load Load, _ topology, m *meter) (publisher, error) {
	b.meter, b.batchSize = m, load.Batch
	return b, nil
}

func (b *fakeBroker) publish(ctx context.Context, _ string, body []byte) error {
	b.buffered = append(b.buffered, slices.Clone(body))
	if len(b.buffered) < b.batchSize {
		return nil
	}
	return b.flush(ctx)
}

func (b *fakeBroker) flush(ctx context.Context) (err error) {
	if b.blocksPublishes {
		<-ctx.Done()
		return ctx.Err()
	}
	for ; err == nil && len(b.buffered) > 0; b.buffered = b.buffered[1:] {
		b.meter.sent.Add(1)
		b.meter.published.Add(1)
		if !b.dropsMessages {
			err = b.meter.recordDelivery(b.buffered[0])
		}
	}
	return err
}

func runAtFixedRate(t *testing.T, b *fakeBroker) (report Report, err error) {
	t.Helper()
	load := Load{Publishers: 1, Queues: 1, Consumers: 1, Exchange: "default", Size: timestampSize, Batch: 100, Rate: 2, Time: time.Minute}
	synctest.Test(t, func(t *testing.T) { report, err = Run(t.Context(), b, load, func(Report) {}) })
	return report, err
}

func TestRunExcludesBatchingDelayFromAFixedRate(t *testing.T) {
	report, err := runAtFixedRate(t, &fakeBroker{})
	require.NoError(t, err)
	require.Equal(t, Report{Seconds: 60, Published: 120, Delivered: 120, PublishRate: 2, DeliveryRate: 2}, report)
}

func TestRunFailsWhenTheBrokerStalls(t *testing.T) {
	for expectedText, b := range map[string]*fakeBroker{
		"blocking publishers":           {blocksPublishes: true},
		"120 messages have not arrived": {dropsMessages: true},
	} {
		_, err := runAtFixedRate(t, b)
		require.ErrorContains(t, err, expectedText)
	}
}
