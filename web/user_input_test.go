package web_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

const markup = `<img src=x onerror=alert(1)>`

func TestConsoleRendersMarkupAsText(t *testing.T) {
	f := newSignedInFixture(t)
	f.openView("#/queues", "Queues")
	f.pressControl("New queue")
	f.fillField("name", markup)
	f.submitDialog("Declare")
	f.assertVisible("h1", markup)

	f.pressControl("Publish")
	f.fillField("body", markup)
	f.fillField("headers", `"`+markup+`" = `+markup+"\n"+`forged = {"tag": "img", "props": {"src": "x"}, "children": []}`)
	f.submitDialog("Publish")
	f.pressControlIn(".message", markup)
	f.assertTexts(".body pre", markup)
	f.assertVisible(".property-list > div", markup+"\n"+markup)
	f.assertTexts("main img, dialog img, .toasts img")

	f.mustRequest("POST /v1/bindings", `{"source": "amq.topic", "destination": "`+markup+`", "routing_key": "`+markup+`"}`)
	for view, heading := range map[string]string{
		"#/overview": "Overview", "#/queues": "Queues", "#/routing?key=" + url.QueryEscape(markup): "Routing",
	} {
		f.openView(view, heading)
		f.assertVisible("main a", markup)
		f.assertTexts("main img")
	}
}

func TestRouterEncodesSpecialCharactersInNames(t *testing.T) {
	f := newSignedInFixture(t)
	for _, name := range []string{"a/b?c#d&e", "100% + 1", "%2F", "キュー", "__proto__"} {
		f.mustRequest("PUT /v1/queues/"+url.PathEscape(name), "")
		f.mustRequest("POST /v1/queues/"+url.PathEscape(name)+"/messages", "for "+name)
		f.openView("#/queues", "Queues")
		f.pressControlIn("tbody", name)
		f.assertTexts(".preview", "for "+name)
	}

	// The browser would normalize /v1/queues/./messages to the URL of the queue named "messages".
	f.waitForJS(`() => (location.hash = '#/queues/.')`)
	f.assertVisible("main", "cannot put the name")
}

func TestParseKeyValuesRoundTrips(t *testing.T) {
	f := newFixture(t)
	f.navigateTo("/")
	for input, expected := range map[string]string{
		"a = 1\nb=x y":                    `{"a":1,"b":"x y"}`,
		"\ufeffa = true  \r\n\r\nb =\r\n": `{"a":true,"b":""}`,
		`"a=b" = c=d`:                     `{"a=b":"c=d"}`,
		`a = "1"` + "\n" + `b = " "`:      `{"a":"1","b":" "}`,
		` {"a": [-9223372036854775808]}`:  `{"a":[-9223372036854775808]}`,
		"__proto__ = 1":                   `{"__proto__":1}`,
		"a: 1":                            "write “a: 1” as name = value",
		"a = 1\na = 2":                    "“a” is given twice",
		"a = 0007":                        `{"a":"0007"}`,
	} {
		// Each input is also formatted and parsed again, as in the dialog that edits a policy.
		actual := evalJS[string](f, `async (input) => {
			const { parseKeyValues, formatKeyValueLines } = await import('/assets/text/key_value.js');
			try {
				return JSON.stringify(parseKeyValues(formatKeyValueLines(parseKeyValues(input)).join('\n')));
			} catch (error) {
				return error.message;
			}
		}`, input)
		require.Equal(t, expected, actual, "input %q", input)
	}
}
