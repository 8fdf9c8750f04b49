package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

// At FeatureBase the engine writes what the first release did: one subqueue for all priorities.
func TestImplicitPrioritiesDeliverAnOlderBacklogFirst(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		restartAt := func(version store.FeatureVersion) {
			r.configure = func(config *core.Config) {
				config.FeatureVersion = func() store.FeatureVersion { return version }
			}
			r.stop()
			r.startAfter(tick)
		}
		publish := func(body string, priority uint8) {
			properties := persistent()
			properties.Priority = priority
			r.send(r.newRequest("jobs", properties, []byte(body)), nil)
			r.Flush()
		}

		restartAt(store.FeatureBase)
		r.declare("jobs", field.Table{"x-queue-type": "quorum"})
		publish("old 0", 0)
		publish("old 9", 9)
		restartAt(store.LatestFeatureVersion)
		publish("new 0", 0)
		publish("new 9", 9)
		restartAt(store.LatestFeatureVersion)

		var browsed, delivered []string
		r.browse("jobs", 1, func(b core.BrowsedMessage) { browsed = append(browsed, string(b.Message.Body())) })
		r.consume("jobs", 0, func(_ core.Delivery, m message.Message) { delivered = append(delivered, string(m.Body())) })
		expected := []string{"old 0", "old 9", "new 9", "new 0"}
		require.Equal(t, expected, browsed, "browsed")
		require.Equal(t, expected, delivered, "delivered")
	})
}
