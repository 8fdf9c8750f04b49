package terminal

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// IsTerminal reports whether file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Eprintf prints one escaped line to standard error.
func Eprintf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, Escape(fmt.Sprintf(format, args...)))
}

// Progress reports a counter on standard error: on one updating line of a terminal, and otherwise as a line
// every five seconds. It prints nothing if it is stopped before the first interval.
type Progress struct {
	count   atomic.Int64
	stop    chan struct{}
	printer sync.WaitGroup
}

// StartProgress prints describe(count) periodically until Stop is called.
func StartProgress(describe func(count int64) string) *Progress {
	p := &Progress{stop: make(chan struct{})}
	p.printer.Go(func() { p.printLoop(describe) })
	return p
}

func (p *Progress) printLoop(describe func(int64) string) {
	const clearLine = "\r\x1b[K"
	interval, prefix, suffix := 5*time.Second, "", "\n"
	if IsTerminal(os.Stderr) {
		interval, prefix, suffix = 500*time.Millisecond, clearLine, ""
		defer fmt.Fprint(os.Stderr, clearLine)
	}
	start, ticker := time.Now(), time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			fmt.Fprintf(os.Stderr, "%s%s (%s)%s", prefix, Escape(describe(p.count.Load())), time.Since(start).Round(time.Second), suffix)
		case <-p.stop:
			return
		}
	}
}

// Add increases the counter by n.
func (p *Progress) Add(n int) { p.count.Add(int64(n)) }

// Count returns the counter.
func (p *Progress) Count() int64 { return p.count.Load() }

// Write implements io.Writer by adding len(data) to the counter.
func (p *Progress) Write(data []byte) (int, error) {
	p.Add(len(data))
	return len(data), nil
}

// Stop ends the reporting and clears the terminal line.
func (p *Progress) Stop() {
	close(p.stop)
	p.printer.Wait()
}
