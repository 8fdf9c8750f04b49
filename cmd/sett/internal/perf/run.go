package perf

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// stallTimeout is how long a run waits while the broker accepts and delivers nothing.
	stallTimeout = 30 * time.Second

	// Publishers pause while consumers lag by this much. Otherwise a run would measure only the growth of a
	// backlog.
	maxLagMessages = 20_000
	maxLagBytes    = 64 << 20

	pollInterval = time.Millisecond
)

type loadRun struct {
	Load
	topology
	broker       Broker
	meter        *meter
	start        time.Time
	lastSequence atomic.Int64 // sequence number of the last message that a publisher claimed

	consuming atomic.Bool
}

// Run applies load to broker in temporary queues, which it deletes afterwards. It calls onInterval every second.
// If interrupt is done, it stops and returns the measurements so far.
func Run(interrupt context.Context, broker Broker, load Load, onInterval func(Report)) (report Report, err error) {
	r := &loadRun{Load: load, topology: load.newTopology(), broker: broker, meter: newMeter(load.Size)}
	created, err := broker.declareTopology(interrupt, r.topology)
	defer func() { err = errors.Join(err, r.deleteTopology(interrupt, created)) }()
	if interrupt.Err() != nil {
		return Report{}, nil
	}
	if err != nil {
		return Report{}, err
	}

	ctx, stop := context.WithCancel(interrupt)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	started := make(chan struct{})
	group.Go(func() error {
		defer stop()
		return r.generateLoad(ctx, group, started)
	})
	select {
	case <-started:
		if report, err = r.monitorProgress(ctx, onInterval); err != nil {
			stop()
			_ = group.Wait() // fails only because it was stopped
			return report, err
		}
	case <-ctx.Done():
	}
	if err := group.Wait(); err != nil && interrupt.Err() == nil {
		return report, err
	}
	return report, nil
}

func (r *loadRun) deleteTopology(interrupt context.Context, created topology) error {
	if len(created.queues) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupt), stallTimeout)
	defer cancel()
	if err := r.broker.deleteTopology(ctx, created); err != nil {
		return fmt.Errorf("the queues %s-* are left behind: %w", r.name, err)
	}
	return nil
}

// monitorProgress calls onInterval every second until ctx is done or the broker stalls, and returns the totals.
func (r *loadRun) monitorProgress(ctx context.Context, onInterval func(Report)) (total Report, err error) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for lastProgress := r.start; time.Since(lastProgress) <= stallTimeout; {
		select {
		case <-ticker.C:
			var interval Report
			total, interval = r.meter.takeReports(r.start, total)
			onInterval(interval)
			if interval.Published > 0 || interval.Delivered > 0 {
				lastProgress = time.Now()
			}
		case <-ctx.Done():
			total, _ = r.meter.takeReports(r.start, total)
			return total, nil
		}
	}
	if missingCount := total.Published*r.fanout - total.Delivered; missingCount > 0 && r.consuming.Load() {
		return total, fmt.Errorf("%d messages have not arrived, and none has for %s", missingCount, stallTimeout)
	}
	return total, fmt.Errorf("the broker has taken no message for %s; it may be blocking publishers", stallTimeout)
}

func (r *loadRun) generateLoad(ctx context.Context, consumers *errgroup.Group, started chan<- struct{}) error {
	if !r.Backlog {
		if err := r.startConsumers(ctx, consumers); err != nil {
			return err
		}
	}
	var publishers []publisher
	for range r.Publishers {
		p, err := r.broker.newPublisher(ctx, r.Load, r.topology, r.meter)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, p.close)
		publishers = append(publishers, p)
	}

	r.start = time.Now()
	close(started)
	group, publishing := errgroup.WithContext(ctx)
	for _, p := range publishers {
		group.Go(func() error { return r.runPublisher(publishing, p) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if r.Rate > 0 { // include the last message's interval, or the measured rate would be too high
		sleep(ctx, time.Until(r.dueTime(r.meter.sent.Load())))
	}
	if r.Backlog {
		if err := r.startConsumers(ctx, consumers); err != nil {
			return err
		}
	}
	return r.waitForConsumers(ctx, 0)
}

func (r *loadRun) startConsumers(ctx context.Context, group *errgroup.Group) error {
	for _, queue := range r.queues {
		for range r.Consumers {
			receive, err := r.broker.newConsumer(ctx, r.Load, queue, r.meter)
			if err != nil {
				return err
			}
			group.Go(func() error {
				if err := receive(ctx); ctx.Err() == nil {
					return err
				}
				return nil
			})
			r.consuming.Store(true)
		}
	}
	return nil
}

func (r *loadRun) runPublisher(ctx context.Context, p publisher) error {
	body := r.meter.newBody()
	maxLag := int64(max(min(maxLagMessages, maxLagBytes/r.Size), 1))
	var wakeTime time.Time
	for ctx.Err() == nil {
		n := r.lastSequence.Add(1)
		now := time.Now()
		due := now
		if r.Rate > 0 {
			due = r.dueTime(n - 1)
		}
		if r.Count > 0 && n > r.Count || r.Time > 0 && maxTime(now, due).Sub(r.start) >= r.Time {
			return p.finish(ctx)
		}
		if due.After(now) {
			if err := p.flush(ctx); err != nil { // otherwise the wait for a full batch would count as latency
				return err
			}
			if wait := time.Until(due); wait > 0 {
				sleep(ctx, wait)
				wakeTime = time.Now()
			}
		}
		// Latency starts at the due time, so that it includes backpressure (no coordinated omission), but not
		// before wakeTime, so that it excludes this process's timer overshoot.
		r.meter.writeTimestamp(body, maxTime(due, wakeTime))
		if err := p.publish(ctx, r.keys[n%int64(len(r.keys))], body); err != nil {
			return err
		}
		if !r.Backlog {
			if err := r.waitForConsumers(ctx, maxLag); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// dueTime returns the time at which Load.Rate schedules the message with the zero-based index.
func (r *loadRun) dueTime(index int64) time.Time {
	return r.start.Add(time.Duration(float64(index) / float64(r.Rate) * float64(time.Second)))
}

// waitForConsumers blocks while more than maxLag deliveries are outstanding.
func (r *loadRun) waitForConsumers(ctx context.Context, maxLag int64) error {
	for r.Consumers > 0 && ctx.Err() == nil && r.meter.sent.Load()*r.fanout-r.meter.delivered.Load() > maxLag {
		sleep(ctx, pollInterval)
	}
	return ctx.Err()
}

var errNacked = errors.New("the broker refused a message")

func maxTime(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
