package core_test

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
	"github.com/settmq/sett/core/store"
)

// A corruptDelayStore returns every delayed entry as corrupt.
type corruptDelayStore struct{ store.Store }

func (s corruptDelayStore) ReadDue(id store.DelayIndexID, from, until store.Instant, maxBytes int) ([]store.Entry, store.Instant, error) {
	due, next, err := s.Store.ReadDue(id, from, until, maxBytes)
	for i, entry := range due {
		due[i] = store.Entry{At: entry.At, Seq: entry.Seq}
	}
	return due, next, err
}

func TestDelayedExchangeLogsACorruptMessageWithItsCount(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		var log bytes.Buffer
		r.stop()
		r.configure = func(config *core.Config) {
			config.Store = corruptDelayStore{config.Store}
			config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		}
		r.startAfter(0)
		_, err := r.DeclareExchange(spec.Exchange{Name: "later", Type: "x-delayed-message", Durable: true, Arguments: field.Table{"x-delayed-type": "fanout"}})
		require.NoError(t, err)
		properties := persistent()
		properties.Headers = field.Table{"x-delay": int64(1000)}
		request, err := r.NewPublishRequest("later", "", &properties, []byte("a"))
		require.NoError(t, err)
		r.send(&request, nil)
		r.advance(2 * time.Second)
		r.stop()
		require.Contains(t, log.String(), `msg="a delayed message is corrupt and cannot be delivered" vhost=/ exchange=later count=1`)
	})
}
