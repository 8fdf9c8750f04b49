package core_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/internal/testutil"
)

// TestScripts runs each file of testdata/scripts; testdata/README.md describes the commands. Run it
// with -rewrite to replace the expected output. A script must give the same output whether its
// messages are still in memory or have been committed after every command.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/scripts/*")
	require.NoError(t, err)
	for _, path := range paths {
		for _, place := range []string{"memory", "disk"} {
			t.Run(filepath.Base(path)+"/"+place, func(t *testing.T) {
				runInFakeTime(t, func(t *testing.T, r *fixture) {
					s := &script{fixture: r, eager: place == "disk", consumers: map[string]*core.Consumer{}, receipts: map[string]string{}}
					datadriven.RunTest(t, path, s.runBlock)
				})
			})
		}
	}
}

// A script is the state that a front end would keep.
type script struct {
	*fixture
	eager     bool
	consumers map[string]*core.Consumer
	receipts  map[string]string // by body and attempt
	tx        *core.Transaction

	mu      sync.Mutex // timers deliver too
	unacked []unacked
	output  strings.Builder
}

type unacked struct {
	core.Delivery
	body string
}

func (s *script) printLine(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(&s.output, format+"\n", args...)
}

func (s *script) runBlock(t *testing.T, block *datadriven.TestData) string {
	commands := map[string]func(command) error{
		"queue": s.queue, "exchange": s.exchange, "bind": s.bind, "unbind": s.bind, "delete": s.delete, "policy": s.policy,
		"publish": s.publish, "begin": s.begin, "commit": s.commit,
		"consume": s.subscribe, "cancel": s.cancel, "prefetch": s.prefetch, "get": s.get, "drain": s.drain,
		"ack": s.newSettleCommand(core.Acked), "nack": s.newSettleCommand(core.Nacked), "fail": s.newSettleCommand(core.Failed), "reject": s.newSettleCommand(core.Rejected),
		"lease": s.lease, "lease-ack": s.settleLeases, "lease-nack": s.settleLeases, "lease-reject": s.settleLeases, "lease-extend": s.settleLeases,
		"requeue": s.requeueRepeatedly, "totals": s.printTotals,
		"browse": s.list, "inspect": s.inspect, "status": s.status, "move": s.move, "purge": s.purge,
		"advance": s.wait, "reconnect": s.reconnect, "restart": s.restart, "crash": s.restart,
	}
	for line := range strings.Lines(block.String()) {
		c := parseCommand(t, line)
		if commands[c.name] == nil {
			block.Fatalf(t, "unknown command %q", c.name)
		}
		if err := commands[c.name](c); err != nil {
			s.printLine("error: %v", err)
		}
		require.NoError(t, s.Sync())
		if s.eager {
			require.NoError(t, s.broker.Checkpoint())
		}
		s.advance(0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.output.Reset()
	return s.output.String()
}

// A command is one line: a name, words, --flags and options with values.
type command struct {
	t       testutil.T
	name    string
	words   []string
	flags   []string
	options map[string]string
}

func parseCommand(t testutil.T, line string) command {
	fields := strings.Fields(line)
	c := command{t: t, name: fields[0], options: map[string]string{}}
	for _, word := range fields[1:] {
		if name, value, ok := strings.Cut(word, "="); ok {
			c.options[name] = value
		} else if flag, ok := strings.CutPrefix(word, "--"); ok {
			c.flags = append(c.flags, flag)
		} else {
			c.words = append(c.words, word)
		}
	}
	return c
}

func (c command) has(flag string) bool { return slices.Contains(c.flags, flag) }

func (c command) number(option string, otherwise int) int {
	if c.options[option] == "" {
		return otherwise
	}
	n, err := strconv.Atoi(c.options[option])
	require.NoError(c.t, err)
	return n
}

func (c command) duration(text string, otherwise time.Duration) time.Duration {
	if text == "" {
		return otherwise
	}
	d, err := time.ParseDuration(text)
	require.NoError(c.t, err)
	return d
}

// table returns the options but those named, as numbers, booleans and [lists] where they look like it.
func (c command) table(except ...string) field.Table {
	table := field.Table{}
	for name, text := range c.options {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			table[name] = n
		} else if item, ok := strings.CutPrefix(text, "["); ok {
			table[name] = []any{strings.TrimSuffix(item, "]")}
		} else if table[name] = text; text == "true" {
			table[name] = true
		}
	}
	maps.DeleteFunc(table, func(name string, _ any) bool { return slices.Contains(except, name) })
	return table
}

func (s *script) wait(c command) error {
	s.advance(c.duration(c.words[0], 0))
	return nil
}

// reconnect loses the connection, and with it the consumers and what they had not settled.
func (s *script) reconnect(command) error {
	for _, consumer := range s.consumers {
		consumer.Cancel(&s.CallBatch)
	}
	s.Settle(s.takeUnacked(nil), core.Failed)
	s.Close()
	s.Client, s.tx = s.connect(), nil
	clear(s.consumers)
	return nil
}

// restart takes the time given, or 1 ms. A crash comes 100 ms after the last command, by when all
// that it did must be on disk.
func (s *script) restart(c command) error {
	if c.name == "crash" {
		s.advance(100 * time.Millisecond)
		s.crash()
		s.consumers, s.unacked, s.tx = map[string]*core.Consumer{}, nil, nil
	} else {
		s.broker.Drain()
		require.NoError(s.t, s.reconnect(c))
		s.stop()
	}
	s.startAfter(c.duration(c.options["after"], time.Millisecond))
	return nil
}
