package web_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// findChromium returns the path of the browser. If there is none, it skips the test, or fails it
// in CI. The Makefile searches for the same executable names.
func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("the browser tests need chromium on the PATH")
	}
	t.Skip("the browser tests need chromium on the PATH")
	return ""
}

// A fixture is a new browser connected to a new broker. Its test fails if the page logs an error
// or a warning, or sends a request to another host.
type fixture struct {
	*broker
	ctx context.Context

	mu            sync.Mutex
	browserErrors []string
	allowedErrors []string
}

func newFixture(t *testing.T) *fixture {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(t)), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	})
	t.Parallel()
	f := &fixture{broker: startBroker(t)}
	host := f.httpAddress
	allocator, closeAllocator := chromedp.NewExecAllocator(t.Context(), options...)
	ctx, closeBrowser := chromedp.NewContext(allocator, chromedp.WithListener(func(event any) { f.recordBrowserError(event, host) }))
	f.ctx = ctx
	t.Cleanup(func() {
		closeBrowser()
		closeAllocator()
		f.assertNoBrowserErrors()
	})
	return f
}

func (f *fixture) recordBrowserError(event any, host string) {
	var message string
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		message = e.ExceptionDetails.Text + " " + e.ExceptionDetails.Exception.Description
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" || e.Type == "warning" {
			message = fmt.Sprintf("console.%s: %s%s", e.Type, e.Args[0].Value, e.Args[0].Description)
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" || e.Entry.Level == "warning" {
			message = e.Entry.Text + " " + e.Entry.URL
		}
	case *network.EventRequestWillBeSent:
		if u, err := url.Parse(e.Request.URL); err == nil && u.Host != "" && u.Host != host {
			message = "request to an external host: " + e.Request.URL
		}
	}
	if message != "" {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.browserErrors = append(f.browserErrors, message)
	}
}

// allowRequestErrors ignores Chromium's "Failed to load resource" log entries that contain one of
// substrings, for requests that the test expects to fail.
func (f *fixture) allowRequestErrors(substrings ...string) {
	f.allowedErrors = append(f.allowedErrors, substrings...)
}

func (f *fixture) assertNoBrowserErrors() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, message := range f.browserErrors {
		allowed := slices.ContainsFunc(f.allowedErrors, func(substring string) bool { return strings.Contains(message, substring) })
		if !allowed || !strings.HasPrefix(message, "Failed to load resource") {
			f.t.Errorf("unexpected browser error: %s", message)
		}
	}
}
