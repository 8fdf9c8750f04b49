// Package migrate copies the definitions of a running RabbitMQ and moves its messages into Sett. A message is
// acked at the source only after Sett has confirmed it, so a run can be killed and repeated.
//
// Start with Migration.MoveMessages. It creates a vhostMigration for each virtual host and a queueMove for each
// queue, which forwards batches from a sourceConsumer to a targetPublisher (shovel.go). A deliveryLimitGuard
// keeps requeues from exceeding the source queue's delivery limit, and reconcile.go and recount.go verify the
// counts afterwards.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

// A Migration is one run of "sett migrate". Call Connect first.
type Migration struct {
	Source, Target Broker
	VHost          string         // empty for all
	Queues         *regexp.Regexp // nil for all
	WithConsumers  bool
	IgnoreSettings bool
	MessagesOnly   bool // no import precedes the move
	DryRun         bool

	IgnoreDeliveryLimit bool // also move queues in which a killed run could lose messages

	// Problems are the causes of an incomplete migration, which MoveMessages lists.
	Problems []string

	targetUser struct { // the account at the target
		Name string
		Tags []string
	}
	progress     *terminal.Progress
	abortCtx     context.Context // done gracePeriod after an interrupt
	delayedCount int64           // messages that the source's exchanges hold
}

// A Result is the outcome for one queue, or its prediction in a dry run.
type Result struct {
	VHost    string   `json:"vhost"`
	Queue    string   `json:"queue"`
	Before   int64    `json:"before"` // ready at the source
	Moved    int64    `json:"moved"`  // confirmed by Sett
	Left     int64    `json:"left"`
	InTarget *int64   `json:"in_target,omitempty"` // after the move, if there was one
	Note     string   `json:"note,omitempty"`
	Problems []string `json:"problems,omitempty"`

	hasOtherConsumers bool
	transientCount    int64
}

// addProblem records err unless it is nil. The first problem also becomes r.Note.
func (r *Result) addProblem(err error) {
	if err != nil {
		r.Problems = append(r.Problems, err.Error())
		r.Note = r.Problems[0]
	}
}

// Connect authenticates at the source and the target.
func (m *Migration) Connect(ctx context.Context) error {
	if err := m.Source.connect(ctx); err != nil {
		return err
	}
	if err := m.Target.connect(ctx); err != nil {
		return err
	}
	if m.Source.API.URL() == m.Target.API.URL() {
		return errSameBroker
	}
	if m.VHost != "" {
		if err := m.Source.API.Get(ctx, remote.JoinPath("/api/vhosts", m.VHost), nil); err != nil {
			return fmt.Errorf("vhost '%s' at the source: %w", m.VHost, err)
		}
	}
	return m.Target.API.Get(ctx, "/api/whoami", &m.targetUser)
}

// gracePeriod is how long an interrupted run waits for outstanding confirms.
const gracePeriod = 10 * time.Second

var (
	errSameBroker  = errors.New("the source and the target are the same broker")
	errInterrupted = errors.New("the run was interrupted")
	errAborted     = fmt.Errorf("no confirm came from Sett within %s of the interrupt", gracePeriod)
)

// MoveMessages drains the source's queues sequentially. A failure in one queue does not stop the others. If
// results is not nil, err summarizes m.Problems.
func (m *Migration) MoveMessages(ctx context.Context) (results []Result, err error) {
	queues, err := m.Source.listQueues(ctx, m.VHost)
	if err != nil {
		return nil, fmt.Errorf("cannot list the source's queues: %w", err)
	}
	all, selected := map[string][]queue{}, map[string][]queue{}
	for _, q := range queues {
		all[q.VHost] = append(all[q.VHost], q)
	}
	for vhost := range all {
		if list := m.selectQueues(all[vhost]); len(list) > 0 {
			selected[vhost] = list
		}
	}
	if m.Queues != nil && len(selected) == 0 {
		return nil, fmt.Errorf("no queue at the source matches --queues '%s'", m.Queues)
	}

	abort, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })()
	m.abortCtx = abort
	m.progress = terminal.StartProgress(func(n int64) string { return "moved " + cli.FormatCount(n, "message") })
	defer m.progress.Stop()
	results = []Result{}
	for _, vhost := range slices.Sorted(maps.Keys(selected)) {
		results = append(results, m.moveVHost(ctx, vhost, all[vhost], selected[vhost])...)
	}
	return results, m.summarizeResults(ctx, results)
}

// selectQueues returns the queues of one virtual host that are to be moved. A lock or a holding queue
// is handled with the queue that it belongs to.
func (m *Migration) selectQueues(queues []queue) (selected []queue) {
	isTemporary := map[string]bool{}
	for _, q := range queues {
		names := deriveNames(q.Name)
		isTemporary[names.lock], isTemporary[names.holding] = true, true
	}
	for _, q := range queues {
		if !isTemporary[q.Name] && (m.Queues == nil || m.Queues.MatchString(q.Name)) {
			selected = append(selected, q)
		}
	}
	return selected
}

// summarizeResults appends each queue's problems to m.Problems, and returns an error unless the migration is
// complete.
func (m *Migration) summarizeResults(ctx context.Context, results []Result) error {
	left := m.delayedCount
	for _, r := range results {
		left += r.Left
		problems := r.Problems
		if len(problems) == 0 && r.Left > 0 && m.DryRun {
			problems = []string{"some are not due yet"}
		}
		for _, problem := range problems {
			if problem != errInterrupted.Error() {
				m.Problems = append(m.Problems, fmt.Sprintf("queue '%s' in vhost '%s': %s", r.Queue, r.VHost, problem))
			}
		}
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted with %s at the source; run it again to go on", cli.FormatCount(left, "message"))
	case left == 0 && len(m.Problems) == 0:
		return nil
	case m.DryRun:
		return fmt.Errorf("would leave %s at the source", cli.FormatCount(left, "message"))
	}
	return fmt.Errorf("left %s at the source", cli.FormatCount(left, "message"))
}
