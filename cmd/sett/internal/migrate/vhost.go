package migrate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

// A vhostMigration holds the connections and the state for migrating one virtual host.
type vhostMigration struct {
	*Migration
	vhost                  string
	sourceConn, targetConn *amqp.Connection // targetConn is nil in a dry run, because the virtual host may not exist yet

	leftovers           map[string]bool   // the names of what earlier runs have created at the source
	holdingQueues       map[string]bool   // those that may exist
	deadLetterExchanges map[string]string // by source queue
}

func (m *Migration) openVHost(vhost string) (v *vhostMigration, err error) {
	v = &vhostMigration{Migration: m, vhost: vhost}
	v.sourceConn, err = m.Source.dial(vhost)
	if err != nil || m.DryRun {
		return v, err
	}
	if v.targetConn, err = m.Target.dial(vhost); err != nil {
		return v, err
	}
	if v.sourceConn.RemoteAddr().String() == v.targetConn.RemoteAddr().String() {
		return v, errSameBroker
	}
	v.closeOnAbort(v.targetConn)
	blockings := v.targetConn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() { // until the connection closes
		for b := range blockings {
			if b.Active {
				terminal.Eprintf("waiting, because Sett is %s", b.Reason)
			}
		}
	}()
	return v, nil
}

// closeOnAbort closes conn when the run is aborted, which unblocks every call on it. stop cancels that.
func (m *Migration) closeOnAbort(conn *amqp.Connection) (stop func() bool) {
	return context.AfterFunc(m.abortCtx, func() { _ = conn.CloseDeadline(time.Now()) })
}

func (v *vhostMigration) close() {
	for _, conn := range []*amqp.Connection{v.sourceConn, v.targetConn} {
		if conn != nil {
			_ = conn.CloseDeadline(time.Now().Add(dialTimeout)) // the source requeues unacknowledged deliveries
		}
	}
}

// loadVHost indexes the source's queues, exchanges and policies.
func (v *vhostMigration) loadVHost(ctx context.Context, queues []queue) error {
	var exchanges []struct {
		Name    string
		Delayed int64 `json:"messages_delayed"`
	}
	if err := v.Source.API.Get(ctx, remote.JoinPath("/api/exchanges", v.vhost), &exchanges); err != nil {
		return fmt.Errorf("cannot list the source's exchanges: %w", err)
	}
	policies, err := v.loadPolicies(ctx, userPolicies)
	if err != nil {
		return err
	}
	v.leftovers, v.holdingQueues, v.deadLetterExchanges = map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, p := range policies.policies {
		v.leftovers[p.Name] = strings.HasPrefix(p.Name, temporaryPrefix)
	}
	for _, x := range exchanges {
		v.leftovers[x.Name] = strings.HasPrefix(x.Name, temporaryPrefix)
		if x.Delayed > 0 && v.Queues == nil {
			v.Problems = append(v.Problems, fmt.Sprintf("exchange '%s' in vhost '%s': it holds %s; run it again when they are due",
				x.Name, v.vhost, cli.FormatCount(x.Delayed, "delayed message")))
			v.delayedCount += x.Delayed
		}
	}
	for _, q := range queues {
		if strings.HasPrefix(q.Name, temporaryPrefix) {
			v.leftovers[q.Name], v.holdingQueues[q.Name] = true, true
		}
		exchange, isSet := v.Source.resolveSettings(&q)["dead-letter-exchange"].(string)
		if isSet && !strings.HasPrefix(exchange, temporaryPrefix) {
			v.deadLetterExchanges[q.Name] = exchange
		}
	}
	return nil
}

// moveVHost moves the selected queues of a virtual host.
func (m *Migration) moveVHost(ctx context.Context, vhost string, all, selected []queue) []Result {
	v, connectErr := m.openVHost(vhost)
	defer v.close()
	if connectErr == nil {
		connectErr = v.loadVHost(ctx, all)
	}
	if connectErr != nil && ctx.Err() == nil {
		m.Problems = append(m.Problems, fmt.Sprintf("vhost '%s': %v", vhost, connectErr))
	}
	results := make([]Result, len(selected))
	for i, q := range selected {
		r := &results[i]
		*r = Result{VHost: vhost, Queue: q.Name, Left: q.Ready + q.Unacknowledged + q.Delayed, Note: q.skipReason()}
		switch {
		case connectErr != nil:
			r.Note = connectErr.Error()
		case r.Note == "":
			r.addProblem(v.moveQueue(ctx, &q, r))
		case r.Left > 0:
			r.addProblem(errors.New(r.Note))
		}
	}
	if connectErr != nil || m.DryRun {
		return results
	}
	// Recount after all moves, because a queue that was drained early may have received dead letters since.
	statisticsCtx, cancel := context.WithTimeout(ctx, statisticsLag)
	defer cancel()
	for i, q := range selected {
		if q.skipReason() == "" {
			v.recountSource(statisticsCtx, &q, &results[i])
		}
	}
	return results
}

// inspectSourceQueue returns the live counts of a source queue.
func (v *vhostMigration) inspectSourceQueue(name string) (amqp.Queue, error) {
	live, err := inspectQueue(v.sourceConn, name)
	if err != nil {
		return live, fmt.Errorf("at the source: %w", err)
	}
	return live, nil
}

func inspectQueue(conn *amqp.Connection, name string) (live amqp.Queue, err error) {
	err = useChannel(conn, func(ch *amqp.Channel) (err error) {
		live, err = ch.QueueDeclarePassive(name, false, false, false, false, nil)
		return err
	})
	return live, err
}

// useChannel calls use with a new channel, because a channel error closes the channel.
func useChannel(conn *amqp.Connection, use func(*amqp.Channel) error) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	return use(ch)
}

func hasReplyCode(err error, code int) bool {
	reply, ok := errors.AsType[*amqp.Error](err)
	return ok && reply.Code == code
}
