package api

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A manualSection is the code under one heading of a page, by language. Its text is what the others print.
type manualSection struct {
	title string
	code  map[string]string
}

// readManual returns the code before the first heading, which every example needs, and the sections.
func readManual(t *testing.T, page string) (shared map[string]string, sections []manualSection) {
	if sections = readSections(t, page); len(sections) < 2 {
		t.Fatalf("%s has no examples", page)
	}
	return sections[0].code, sections[1:]
}

func readSections(t *testing.T, page string) (sections []manualSection) {
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	require.NoError(t, err)
	fenced := regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	for part := range strings.SplitSeq(string(text), "\n## ") {
		section := manualSection{code: map[string]string{}}
		section.title, _, _ = strings.Cut(part, "\n")
		for _, block := range fenced.FindAllStringSubmatch(part, -1) {
			section.code[block[1]] += block[2]
		}
		if len(section.code) > 0 {
			sections = append(sections, section)
		}
	}
	return sections
}

func assertOutput(t *testing.T, expected, program string, args ...string) {
	t.Helper()
	actual, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil || string(actual) != expected {
		t.Errorf("%s ended with %v, and printed\n%s\nwant\n%s", program, err, actual, expected)
	}
}

func requireShellTools(t *testing.T) {
	for _, tool := range []string{"bash", "curl", "jq"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	t.Setenv("no_proxy", "*")
}

// retargetScript returns a script that calls this broker instead of the one at the default address.
func (f *fixture) retargetScript(t *testing.T, script string) string {
	const address = "localhost:15672"
	if !strings.Contains(script, address) {
		t.Fatal("the page names another address than the default")
	}
	return strings.ReplaceAll(script, address, strings.TrimPrefix(f.url, "http://"))
}

func TestReadmeExample(t *testing.T) {
	requireShellTools(t)
	f := start(t)
	script := f.retargetScript(t, readSections(t, "../README.md")[0].code["sh"])
	printed, err := exec.CommandContext(t.Context(), "sh", "-euc", script).CombinedOutput()
	if err != nil || !regexp.MustCompile(`^\{"routed":1}\n\{"messages":.*"body":\{"resize": "cat.png"}}]}\n$`).Match(printed) {
		t.Errorf("it ended with %v, and printed\n%s", err, printed)
	}
	f.assertCounts("jobs", 0, 0, 0)
}

func TestManualShellExamples(t *testing.T) {
	requireShellTools(t)
	for _, page := range []string{"http.md", "patterns.md"} {
		shared, sections := readManual(t, page)
		for _, section := range sections {
			t.Run(page+" "+section.title, func(t *testing.T) {
				setup := start(t).retargetScript(t, shared["sh"])
				assertOutput(t, section.code["text"], "bash", "-euo", "pipefail", "-c", setup+section.code["sh"])
			})
		}
	}
}

// The examples are built as one program, whose arguments are the broker and the example to run.
func TestManualGoExamples(t *testing.T) {
	shared, sections := readManual(t, "patterns.md")
	source := strings.NewReplacer(`"log"`, `"log"; "os"`, `amqp.Dial("amqp://guest:guest@localhost:5672")`, "amqp.Dial(os.Args[1])").Replace(shared["go"])
	if !strings.Contains(source, "os.Args[1]") {
		t.Fatal("the page names another address than the default")
	}
	source += "func example(ch *amqp.Channel) { examples[os.Args[2]](ch) }\nvar examples = map[string]func(*amqp.Channel){\n"
	for _, section := range sections {
		source += fmt.Sprintf("%q: func%s,\n", section.title, strings.TrimPrefix(strings.TrimSpace(section.code["go"]), "func example"))
	}
	program := filepath.Join(t.TempDir(), "examples")
	require.NoError(t, os.WriteFile(program+".go", []byte(source+"}\n"), 0o600))
	assertOutput(t, "", "go", "build", "-o", program, program+".go")

	for _, section := range sections {
		t.Run(section.title, func(t *testing.T) { assertOutput(t, section.code["text"], program, start(t).amqpURL(), section.title) })
	}
}
