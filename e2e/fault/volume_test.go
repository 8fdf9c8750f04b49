package fault

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A volume is a small file system of the test's own, in an image file.
type volume struct {
	t           *testing.T
	image, root string
}

func run(t *testing.T, command ...string) {
	t.Helper()
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%q: %v: %s", command, err, output)
	}
}

func newVolume(t *testing.T, megabytes int) *volume {
	t.Helper()
	if _, err := exec.LookPath("mkfs.ext4"); err != nil || runtime.GOOS != "linux" {
		t.Skip("needs Linux and mkfs.ext4, to make a file system in an image")
	}
	v := &volume{t, filepath.Join(t.TempDir(), "image"), t.TempDir()}
	run(t, "mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-N", "1024", "-E", "lazy_itable_init=0", v.image, strconv.Itoa(megabytes)+"M")
	if output, err := exec.Command("mount", v.mountArguments()...).CombinedOutput(); err != nil {
		t.Skipf("needs permission to mount a loop device, as root has: %v: %s", err, output)
	}
	t.Cleanup(func() { run(t, "umount", v.root) })
	return v
}

// mountArguments have the file system write nothing for a long time unless it is asked to.
func (v *volume) mountArguments() []string {
	return []string{"-o", "loop,commit=600,noauto_da_alloc", v.image, v.root}
}

func (v *volume) data() string { return filepath.Join(v.root, "data") }

// cutPower replaces the file system with what had reached its disk. Nothing may be using it.
func (v *volume) cutPower() {
	v.t.Helper()
	run(v.t, "cp", "--sparse=always", v.image, v.image+".cut")
	run(v.t, "umount", v.root)
	require.NoError(v.t, os.Rename(v.image+".cut", v.image))
	run(v.t, append([]string{"mount"}, v.mountArguments()...)...)
}

func (v *volume) getFreeBytes() int64 {
	var fs syscall.Statfs_t
	require.NoError(v.t, syscall.Statfs(v.root, &fs))
	return int64(fs.Bavail) * 4096
}

// fill takes all the space but some, as another program might.
func (v *volume) fill(leave int64) {
	v.t.Helper()
	size := v.getFreeBytes() - leave
	if size <= 0 {
		return
	}
	output, err := exec.Command("fallocate", "-l", strconv.FormatInt(size, 10), filepath.Join(v.root, "filler")).CombinedOutput()
	if err != nil && leave > 0 { // taking the very last block ends in an error
		v.t.Fatalf("%v: %s", err, output)
	}
}

func (v *volume) takeInodes() {
	for i := 0; os.WriteFile(filepath.Join(v.root, "filler"+strconv.Itoa(i)), nil, 0o600) == nil; {
		i++
	}
}

// freeSpace undoes fill and takeInodes.
func (v *volume) freeSpace() {
	v.t.Helper()
	fillers, _ := filepath.Glob(filepath.Join(v.root, "filler*")) // the pattern is sound
	for _, name := range fillers {
		require.NoError(v.t, os.Remove(name))
	}
	run(v.t, "sync", v.root)
}
