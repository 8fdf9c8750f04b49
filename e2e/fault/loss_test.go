package fault

import (
	"regexp"
	"strconv"

	"github.com/settmq/sett/e2e/internal/broker"
)

// A lossSubject is a queue or a delayed exchange.
type lossSubject struct{ kind, name string }

// lossCounts holds how many messages have been reported as lost. An error that lacks a name or a count adds nothing.
type lossCounts map[lossSubject]int

var lossPatterns = []*regexp.Regexp{
	regexp.MustCompile(`level=ERROR msg=.* (?P<kind>queue|exchange)=(?P<name>\S+) count=(?P<count>\d+)`),
	regexp.MustCompile(`(?m)^(?P<kind>queue|exchange) '(?P<name>.+)' in vhost '/': (?P<count>\d+) messages? lost`),
}

// parseLosses adds up what one process has reported.
func parseLosses(process *broker.Process) lossCounts {
	counts := lossCounts{}
	output := process.Stdout.String() + process.Stderr.String()
	for _, pattern := range lossPatterns {
		for _, match := range pattern.FindAllStringSubmatch(output, -1) {
			count, _ := strconv.Atoi(match[pattern.SubexpIndex("count")]) // the pattern matches only digits
			counts[lossSubject{match[pattern.SubexpIndex("kind")], match[pattern.SubexpIndex("name")]}] += count
		}
	}
	return counts
}

// mergeLosses takes the highest count for each subject, as every process may report the same messages again.
func mergeLosses(processes ...*broker.Process) lossCounts {
	merged := lossCounts{}
	for _, process := range processes {
		for subject, count := range parseLosses(process) {
			merged[subject] = max(merged[subject], count)
		}
	}
	return merged
}

// sumFor returns the losses that were reported for wherever the messages of l can be.
func (c lossCounts) sumFor(f *flow, l *oracle) int {
	sum := c[lossSubject{"exchange", f.exchange}]
	for _, queue := range l.queues {
		sum += c[lossSubject{"queue", queue}]
	}
	return sum
}
