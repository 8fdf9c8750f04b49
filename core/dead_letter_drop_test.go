package core_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

func TestDroppedDeadLetterWarningIsRateLimited(t *testing.T) {
	runInFakeTime(t, func(t *testing.T, r *fixture) {
		var log strings.Builder
		r.log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		r.stop()
		r.start()
		r.declare("jobs", withDeadLetterQueue(field.Table{}))
		reject := func(count int) {
			for range count {
				r.send(r.newRequest("jobs", persistent(), nil), nil)
			}
			r.requeueHead("jobs", count, core.Rejected)
		}

		reject(100)
		r.advance(time.Minute)
		reject(1)

		var warnings []string
		for line := range strings.Lines(log.String()) {
			_, warning, _ := strings.Cut(strings.TrimSpace(line), " ") // after the time
			warnings = append(warnings, warning)
		}
		const prefix = `level=WARN msg="dropped dead letters" vhost=/ queue=jobs `
		const suffix = ` reason=rejected error="the dead-letter queue 'dead' does not exist"`
		require.Equal(t, []string{prefix + "count=1" + suffix, prefix + "count=100" + suffix}, warnings, "warnings")
	})
}
