package core

import (
	"time"

	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/spec"
)

// queueSettings are the effective settings of a queue, and the policy that contributed to them.
type queueSettings struct {
	spec.QueueSettings
	policy *policy // nil if none applies
}

func newQueueSettings(arguments field.Table, p *policy) queueSettings {
	return queueSettings{spec.NewQueueSettings(arguments, p.definition()), p}
}

// retryDelay returns the backoff of a message that is requeued for the requeueCount-th time.
func (s *queueSettings) retryDelay(disposition Disposition, requeueCount uint32) time.Duration {
	if disposition == Nacked && !s.Retry.AfterNack || disposition == Failed && !s.Retry.AfterFailure {
		return 0
	}
	return s.Retry.Delay(requeueCount)
}

func (s *queueSettings) exceedsLimits(count, size int64) bool {
	return count > s.MaxLength || size > s.MaxBytes
}
