package core_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/props"
)

// list shows a message's next attempt after the first, and a bar between pages.
func (s *script) list(c command) error {
	for _, queue := range c.words {
		var labels []string
		for cursor := c.options["after"]; ; labels = append(labels, "|") {
			page, next, err := s.Browse(queue, cursor, c.number("max", 100))
			if err != nil {
				return err
			}
			for _, b := range page {
				labels = append(labels, formatDelivery(b.Message, b.Redelivered))
				if b.Attempt > 1 {
					labels[len(labels)-1] += fmt.Sprint("#", b.Attempt)
				}
			}
			if cursor = next; cursor == "" {
				break
			}
		}
		s.printList(queue, labels)
	}
	return nil
}

func (s *script) inspect(c command) error {
	s.browse(c.words[0], 100, func(b core.BrowsedMessage) {
		s.printLine("%s", formatDelivery(b.Message, b.Redelivered))
		s.printDetails(b.Message)
	})
	return nil
}

func (s *script) printDetails(m message.Message) {
	p := props.Decode(m.Properties())
	s.printLine("  exchange=%s key=%s", m.Exchange(), m.RoutingKey())
	if p.Expiration != "" {
		s.printLine("  expiration=%s", p.Expiration)
	}
	deaths, _ := p.Headers["x-death"].([]any)
	for _, death := range deaths {
		if death, ok := death.(field.Table); ok {
			delete(death, "time")
		}
		s.printLine("  x-death: %s", formatValue(death))
	}
	for _, prefix := range []string{"x-first-death", "x-last-death"} {
		if h := p.Headers; h[prefix+"-queue"] != nil {
			s.printLine("  %s: exchange=%v queue=%v reason=%v", prefix, h[prefix+"-exchange"], h[prefix+"-queue"], h[prefix+"-reason"])
		}
	}
	maps.DeleteFunc(p.Headers, func(name string, _ any) bool { return strings.Contains(name, "-death") })
	if len(p.Headers) > 0 {
		s.printLine("  %s", formatValue(p.Headers))
	}
}

func formatValue(value any) string {
	table, ok := value.(field.Table)
	if !ok {
		return fmt.Sprint(value)
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(table)) {
		pairs = append(pairs, fmt.Sprint(name, "=", table[name]))
	}
	return strings.Join(pairs, " ")
}

// status shows the ready count, and the others unless they are zero.
func (s *script) status(c command) error {
	for _, name := range c.words {
		if c.has("exchange") {
			if x, err := s.VHost().Exchange(name); err != nil {
				s.printLine("%s: gone", name)
			} else {
				s.printLine("%s: delayed=%d", name, x.Delayed)
			}
		} else if q, err := s.VHost().Queue(name); err != nil {
			s.printLine("%s: gone", name)
		} else {
			s.printLine("%s: ready=%d%s%s%s", name, q.Ready,
				formatIfNonzero("unacked", q.Unacknowledged), formatIfNonzero("delayed", q.Delayed), formatIfNonzero("consumers", q.Consumers))
		}
	}
	return nil
}

func formatIfNonzero(name string, n int64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" %s=%d", name, n)
}
