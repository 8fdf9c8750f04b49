package fault

import (
	"sync"
	"testing"

	"github.com/settmq/sett/e2e/internal/broker"
)

// instrumentation makes the engine add the offset in CLOCK_OFFSET_FILE to the wall clock, and shortens
// the pause between scrubs. The monotonic clock is not affected.
var instrumentation = []edit{
	{"core/wall_clock.go", `"time"`, `"os"; "time"`},
	{"core/wall_clock.go", "return store.Instant(time.Now().UnixNano())", `
		text, _ := os.ReadFile(os.Getenv("CLOCK_OFFSET_FILE"))
		offset, _ := time.ParseDuration(string(text))
		return store.Instant(time.Now().Add(offset).UnixNano())`},
	{"storage/scrub.go", "= time.Minute", "= time.Second"},
}

// An instrumentedBinary is the program with a wall clock that can be stepped, and a scrub that starts at once.
// The released program has no hook for either. The first round that needs it builds it.
type instrumentedBinary struct {
	outputDirectory string

	mu   sync.Mutex
	path string
}

// buildWrapper returns the wrapper that runs the binary.
func (b *instrumentedBinary) buildWrapper(t *testing.T) []string {
	if broker.IsPrebuilt() {
		t.Skip("builds its own binary, so it cannot test -binary")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.path == "" {
		b.path = buildWith(t, b.outputDirectory, instrumentation...)
	}
	return broker.WithBinary(b.path)
}
