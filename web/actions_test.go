package web_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/internal/testutil"
)

// These helpers use only the keyboard, so every test also verifies keyboard accessibility.

const pollInterval = 25 * time.Millisecond

// queryInteractiveJS is a JavaScript function that returns the elements matching selector. While a
// modal dialog is open it searches only the dialog, because the rest of the page is inert.
const queryInteractiveJS = `(selector) => [...(document.querySelector('dialog[open]') ?? document).querySelectorAll(selector)]`

func newSignedInFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.navigateTo("/")
	f.signIn("guest", "guest")
	f.assertVisible("h1", "Overview")
	return f
}

func (f *fixture) signIn(user, password string) {
	f.t.Helper()
	f.fillField("user", user)
	f.fillField("password", password)
	f.pressControl("Sign in")
}

func (f *fixture) runActions(actions ...chromedp.Action[chromedp.Void]) {
	f.t.Helper()
	require.NoError(f.t, chromedp.Do(f.ctx, actions...))
}

func (f *fixture) navigateTo(path string) {
	f.t.Helper()
	f.runActions(chromedp.Navigate(f.buildURL(path)))
}

// openView sets location.hash to view, and waits for an h1 that contains heading.
func (f *fixture) openView(view, heading string) {
	f.t.Helper()
	f.waitForJS(`(view) => (location.hash = view)`, view)
	f.assertVisible("h1", heading)
}

// evalJS calls a JavaScript function in the page with args, and returns its awaited result.
func evalJS[T any](f *fixture, function string, args ...any) T {
	f.t.Helper()
	encodedArgs, err := json.Marshal(append([]any{}, args...))
	require.NoError(f.t, err)
	result, err := chromedp.Run(f.ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encodedArgs), chromedp.EvalAwaitPromise))
	require.NoError(f.t, err)
	return result
}

// waitUntil is like testutil.WaitUntil, but polls less often, because each poll is a call to the
// browser, and includes the page text in the failure message.
func (f *fixture) waitUntil(condition func() bool, description string) {
	f.t.Helper()
	deadline := time.Now().Add(testutil.Timeout)
	for !condition() {
		if time.Now().After(deadline) {
			pageText := evalJS[string](f, `() => document.body.innerText`)
			f.t.Fatalf("timed out after %v waiting for %s\npage text:\n%.3000s", testutil.Timeout, description, pageText)
		}
		time.Sleep(pollInterval)
	}
}

// waitForJS polls a JavaScript function until it returns a truthy value.
func (f *fixture) waitForJS(function string, args ...any) {
	f.t.Helper()
	predicate := fmt.Sprintf(`(...args) => Boolean((%s)(...args))`, function)
	f.waitUntil(func() bool { return evalJS[bool](f, predicate, args...) }, fmt.Sprintf("%q in %.80s", args, function))
}

// assertVisible waits until a single element that matches selector contains all texts.
func (f *fixture) assertVisible(selector string, texts ...string) {
	f.t.Helper()
	f.waitForJS(`(selector, texts) => [...document.querySelectorAll(selector)].some((e) => (texts ?? []).every((text) => e.innerText.includes(text)))`,
		selector, texts)
}

// assertTexts waits until the innerText values of the elements that match selector equal texts, in
// order. With no texts, it waits until no element matches.
func (f *fixture) assertTexts(selector string, texts ...string) {
	f.t.Helper()
	f.waitForJS(`(selector, texts) => JSON.stringify([...document.querySelectorAll(selector)].map((e) => e.innerText)) === JSON.stringify(texts ?? [])`,
		selector, texts)
}

// focusElement waits for an element that matches selector and whose text starts with label, and
// focuses it.
func (f *fixture) focusElement(selector, label string) {
	f.t.Helper()
	f.waitForJS(`(selector, label) => (`+queryInteractiveJS+`)(selector).some((e) => {
		if (!(e.ariaLabel ?? e.innerText).trim().startsWith(label)) return false;
		e.focus();
		return document.activeElement === e;
	})`, selector, label)
}

// pressControl presses Enter on the button, link or summary whose text starts with label.
func (f *fixture) pressControl(label string) {
	f.t.Helper()
	f.pressControlIn("", label)
}

func (f *fixture) pressControlIn(scope, label string) {
	f.t.Helper()
	f.focusElement(scope+" :is(button, a[href], summary)", label)
	f.runActions(chromedp.KeyEvent(kb.Enter))
}

// submitDialog presses the dialog button with label, and waits for the dialog to close.
func (f *fixture) submitDialog(label string) {
	f.t.Helper()
	f.pressControlIn(".actions", label)
	f.assertTexts("dialog")
}

// fillField replaces the value of the named form field with text.
func (f *fixture) fillField(name, text string) {
	f.t.Helper()
	f.focusElement(fmt.Sprintf("[name=%q]", name), "")
	f.waitForJS(`() => !document.activeElement.select()`)
	_, err := chromedp.Call(f.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(f.t, err)
}

// selectOption selects an option of the named select element by typing label.
func (f *fixture) selectOption(name, label string) {
	f.t.Helper()
	f.assertVisible(fmt.Sprintf("select[name=%q]", name), label)
	f.focusElement(fmt.Sprintf("select[name=%q]", name), "")
	f.runActions(chromedp.KeyEvent(label))
}

func (f *fixture) getSessionToken() string {
	f.t.Helper()
	return evalJS[string](f, `() => JSON.parse(localStorage.getItem('sett.token:/')).token`)
}
