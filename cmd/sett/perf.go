package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/perf"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

const defaultPerfDuration = 10 * time.Second

type perfCommand struct {
	cli.Scope
	AMQP string `name:"amqp" env:"SETT_PERF_AMQP" group:"Connection" default:"amqp://guest:guest@127.0.0.1:5672/" placeholder:"URL" help:"Any AMQP broker, with its virtual host (default ${default})."`
	HTTP bool   `name:"http" group:"Connection" help:"Use Sett's HTTP API, at --url, instead of AMQP."`

	Time    time.Duration `placeholder:"TIME" help:"How long to publish (default 10s, or until --count)."`
	Count   int64         `placeholder:"N" help:"How many messages to publish."`
	Rate    int           `placeholder:"N" help:"Messages a second, from all publishers together (default: flat out)."`
	Backlog bool          `help:"Publish everything before consuming anything."`

	Publishers int    `group:"Shape" default:"1" help:"Publishers, each on its own connection."`
	Queues     int    `group:"Shape" default:"1" help:"Queues."`
	Consumers  int    `group:"Shape" default:"1" help:"Consumers for each queue."`
	Exchange   string `group:"Shape" default:"default" enum:"default,direct,fanout,topic" help:"Type of exchange: ${enum}."`
	Bindings   int    `group:"Shape" placeholder:"N" help:"Bindings to spread over the queues (default: one each)."`
	Quorum     bool   `group:"Shape" help:"Declare quorum queues."`

	Size      byteSize `group:"Messages" default:"256B" help:"Size of a body."`
	Transient bool     `group:"Messages" help:"Publish transient messages."`
	Confirm   int      `group:"Messages" default:"1000" help:"AMQP: unconfirmed messages for each publisher; 0 for no confirms."`
	Prefetch  int      `group:"Messages" default:"500" help:"AMQP: unacknowledged messages for each consumer; 0 for no acks."`
	Batch     int      `group:"Messages" default:"100" help:"HTTP: most messages in a request."`
}

func (*perfCommand) Help() string {
	return `Publishes and consumes in queues of its own, which it deletes afterwards.

Examples:

	sett perf
	sett perf --amqp amqp://guest:guest@127.0.0.1:5673/ --quorum --rate 10000
	sett perf --http --publishers 8 --consumers 8 --json`
}

// Validate rejects connection flags of the unselected protocol, which would be ignored and leave the load on the
// default local broker.
func (c *perfCommand) Validate(parsed *kong.Context) error {
	isOverridden := func(name string) bool {
		return slices.ContainsFunc(parsed.Flags(), func(f *kong.Flag) bool { return f.Name == name && f.Target.String() != f.Default })
	}
	if !c.HTTP && !isOverridden("amqp") && (isOverridden("url") || isOverridden("vhost")) {
		return errors.New("--url and --vhost, or their variables, are for --http; for AMQP give the broker and its virtual host in --amqp")
	}
	if c.HTTP && isOverridden("amqp") && !isOverridden("url") {
		return errors.New("--amqp, or its variable, is not for --http; give the broker in --url")
	}
	return nil
}

func (c *perfCommand) Run(ctx context.Context) error {
	load := perf.Load{
		Publishers: c.Publishers, Queues: c.Queues, Consumers: c.Consumers, Exchange: c.Exchange, Bindings: c.Bindings,
		Quorum: c.Quorum, Size: int(c.Size), Persistent: !c.Transient, Confirm: c.Confirm, Prefetch: c.Prefetch,
		Batch: c.Batch, Rate: c.Rate, Count: c.Count, Time: c.Time, Backlog: c.Backlog,
	}
	if load.Time == 0 && load.Count == 0 {
		load.Time = defaultPerfDuration
	}
	if err := load.Validate(); err != nil {
		return err
	}
	protocol, broker := "http", perf.Broker(perf.HTTP{Client: c.Broker, VHost: c.VHost})
	if !c.HTTP {
		if _, err := remote.ParseURL(c.AMQP, "amqp", "amqps"); err != nil {
			return fmt.Errorf("--amqp: %w", err)
		}
		protocol, broker = "amqp", perf.AMQP{URL: c.AMQP, TLS: c.Broker.TLS()}
	}

	report, err := perf.Run(ctx, broker, load, func(interval perf.Report) { terminal.Eprintf("%s", formatRates(interval)) })
	if err != nil {
		return err
	}
	return c.Report(cli.Object{"protocol": protocol, "load": load, "result": report},
		"%s in %.1f s: %s", cli.FormatCount(report.Published, "message"), report.Seconds, formatRates(report))
}

func formatRates(r perf.Report) string {
	formatRate := func(rate float64) string { return humanize.Comma(int64(math.Round(rate))) }
	rates := fmt.Sprintf("%s published/s, %s delivered/s", formatRate(r.PublishRate), formatRate(r.DeliveryRate))
	if r.Delivered == 0 {
		return rates
	}
	toMillis := func(micros int64) float64 { return float64(micros) / 1000 }
	l := r.LatencyMicros
	return fmt.Sprintf("%s, latency p50 %.2f, p99 %.2f, p99.9 %.2f, max %.2f ms", rates, toMillis(l.P50), toMillis(l.P99), toMillis(l.P999), toMillis(l.Max))
}
