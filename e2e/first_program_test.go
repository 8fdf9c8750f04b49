package e2e

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// exampleTimeout bounds one example program, including its compilation.
const exampleTimeout = 2 * time.Minute

// TestFirstProgram runs each program of docs/first-program.md against a new broker, changing only the address.
func TestFirstProgram(t *testing.T) {
	blocks := readCodeBlocks(t, filepath.Join("..", "docs", "first-program.md"))
	examples := []struct {
		language, fileName string
		// findCommand returns the command that runs a file in sourceDirectory, or skips the test if the client is missing.
		findCommand func(t *testing.T, sourceDirectory string) []string
	}{
		{"python", "first.py", findPythonCommand},
		{"java", "First.java", findJavaCommand},
		{"js", "first.mjs", findNodeCommand},
		{"go", "first.go", func(*testing.T, string) []string { return []string{"go", "run"} }},
		{"sh", "first.sh", findShellCommand},
	}
	require.Len(t, blocks, len(examples)+1, "the page must have one block for each example, and the expected output")

	for _, example := range examples {
		t.Run(example.language, func(t *testing.T) {
			t.Parallel()
			sourceDirectory := t.TempDir()
			command := example.findCommand(t, sourceDirectory)
			b := startBroker(t)

			addresses := strings.NewReplacer("localhost:5672", b.Address["amqp"], "localhost:15672", b.Address["http"])
			source := addresses.Replace(blocks[example.language])
			require.NotEqual(t, blocks[example.language], source, "the example must connect to a default address")
			sourcePath := filepath.Join(sourceDirectory, example.fileName)
			require.NoError(t, os.WriteFile(sourcePath, []byte(source), 0o600))

			require.Equal(t, blocks["text"], runExample(t, append(command, sourcePath)))

			// A message that was not acknowledged would be requeued, so the queue would never be empty.
			b.waitForCounts("jobs", counts{})
			queue := decode[struct{ Type string }](t, b.expect(http.StatusOK, "GET", queuePath("jobs"), nil))
			require.Equal(t, "quorum", queue.Type)
		})
	}
}

// readCodeBlocks returns the fenced code blocks of a Markdown file by language.
func readCodeBlocks(t *testing.T, path string) map[string]string {
	t.Helper()
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	blocks := map[string]string{}
	for _, match := range regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$").FindAllStringSubmatch(string(page), -1) {
		language, code := match[1], match[2]
		require.NotContains(t, blocks, language, "%s has two blocks in one language", path)
		blocks[language] = code
	}
	return blocks
}

// runExample runs a command that must succeed, and returns its standard output.
func runExample(t *testing.T, command []string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), exampleTimeout)
	defer cancel()
	var stderr strings.Builder
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Env = append(os.Environ(), "no_proxy=*")
	process.Stderr = &stderr
	process.WaitDelay = time.Second
	stdout, err := process.Output()
	require.NoError(t, err, "%q failed: %s", command, stderr.String())
	return string(stdout)
}

func findPythonCommand(t *testing.T, _ string) []string {
	// Only the system's interpreter sees Debian's package, and another one may come first on the PATH.
	for _, interpreter := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(t.Context(), interpreter, "-c", "import pika").Run() == nil {
			return []string{interpreter}
		}
	}
	t.Skip(`python3 cannot import pika: run "pip install pika", or install Debian's python3-pika`)
	return nil
}

func findJavaCommand(t *testing.T, _ string) []string {
	skipUnlessInstalled(t, "java", "javap")
	jars := append(filepath.SplitList(os.Getenv("CLASSPATH")), "/usr/share/java/amqp-client.jar", "/usr/share/java/slf4j-api.jar")
	classPath := strings.Join(jars, string(filepath.ListSeparator))
	if exec.CommandContext(t.Context(), "javap", "-cp", classPath, "com.rabbitmq.client.Connection").Run() != nil {
		t.Skip("RabbitMQ's Java client is missing: add it to CLASSPATH, or install Debian's librabbitmq-client-java")
	}
	return []string{"java", "-cp", classPath}
}

func findNodeCommand(t *testing.T, sourceDirectory string) []string {
	skipUnlessInstalled(t, "node")
	modules, err := filepath.Abs(filepath.Join("testdata", "amqplib", "node_modules"))
	require.NoError(t, err)
	if _, err := os.Stat(filepath.Join(modules, "amqplib")); err != nil {
		t.Skip(`amqplib is missing: run "npm --prefix e2e/testdata/amqplib ci"`)
	}
	// Node.js resolves imports relative to the source file.
	require.NoError(t, os.Symlink(modules, filepath.Join(sourceDirectory, "node_modules")))
	return []string{"node"}
}

func findShellCommand(t *testing.T, _ string) []string {
	skipUnlessInstalled(t, "sh", "curl", "jq")
	return []string{"sh"}
}

func skipUnlessInstalled(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}
