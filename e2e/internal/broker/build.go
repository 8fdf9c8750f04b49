package broker

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// binary is the path of the program under test. Main sets it.
var binary string

var binaryFlag = flag.String("binary", "", "absolute path of a sett binary to test, in place of building one")

// Main builds the binary unless -binary names one, runs a package's tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "sett-e2e-")
	if err != nil {
		panic(err)
	}
	status := 1
	if binary, err = prepareBinary(dir); err != nil {
		fmt.Println(err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func prepareBinary(outputDirectory string) (path string, _ error) {
	if IsPrebuilt() {
		return filepath.Abs(*binaryFlag) // processes run in directories of their own
	}
	path = filepath.Join(outputDirectory, "sett")
	output, err := exec.Command("go", "build", "-pgo=off", "-o", path, "github.com/settmq/sett/cmd/sett").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("cannot build sett: %w\n%s", err, output)
	}
	return path, nil
}

// IsPrebuilt reports whether -binary named the program under test, which may then differ from the source tree.
func IsPrebuilt() bool { return *binaryFlag != "" }

// Binary returns the path of the program under test.
func Binary() string { return binary }

// registerSourceDependencies lists the source tree, which is how "go test" learns that a cached result depends on it.
var registerSourceDependencies = sync.OnceValue(func() error {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	root := filepath.Dir(string(goMod))
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if path != root && slices.Contains([]string{".git", "bin", "dist", "sett-data", "sett-cluster", "node_modules"}, entry.Name()) {
			return fs.SkipDir
		}
		return nil
	})
})
