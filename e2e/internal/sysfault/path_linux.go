package sysfault

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A fileCall is a system call that acts on a file. resolvePath returns that file, or "" if it cannot tell.
type fileCall struct {
	name        string
	resolvePath func(*notification) string
}

var fileCalls = map[uint32]fileCall{
	unix.SYS_READ:            {"read", resolveDescriptor(0)},
	unix.SYS_PREAD64:         {"pread", resolveDescriptor(0)},
	unix.SYS_WRITE:           {"write", resolveDescriptor(0)},
	unix.SYS_PWRITE64:        {"pwrite", resolveDescriptor(0)},
	unix.SYS_FSYNC:           {"fsync", resolveDescriptor(0)},
	unix.SYS_FDATASYNC:       {"fdatasync", resolveDescriptor(0)},
	unix.SYS_FTRUNCATE:       {"ftruncate", resolveDescriptor(0)},
	unix.SYS_FALLOCATE:       {"fallocate", resolveDescriptor(0)},
	unix.SYS_FSTAT:           {"fstat", resolveDescriptor(0)},
	unix.SYS_GETDENTS64:      {"getdents", resolveDescriptor(0)},
	unix.SYS_COPY_FILE_RANGE: {"copy_file_range", resolveDescriptor(2)},
	unix.SYS_MMAP:            {"mmap", resolveDescriptor(4)},
	unix.SYS_MSYNC:           {"msync", resolveMapping},
	unix.SYS_TRUNCATE:        {"truncate", func(n *notification) string { return readString(n, 0) }},
	unix.SYS_OPENAT:          {"openat", resolveRelativePath},
	unix.SYS_NEWFSTATAT:      {"stat", resolveRelativePath},
	unix.SYS_UNLINKAT:        {"unlink", resolveRelativePath},
	unix.SYS_MKDIRAT:         {"mkdir", resolveRelativePath},
	unix.SYS_LINKAT:          {"link", resolveRelativePath},
	unix.SYS_RENAMEAT:        {"rename", resolveRelativePath},
	unix.SYS_RENAMEAT2:       {"rename", resolveRelativePath},
}

func resolveDescriptor(argumentIndex int) func(*notification) string {
	return func(n *notification) string {
		path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.threadID, int32(n.arguments[argumentIndex])))
		return path
	}
}

// resolveRelativePath is for calls whose first arguments are a directory descriptor and a path.
func resolveRelativePath(n *notification) string {
	path := readString(n, 1)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(resolveDescriptor(0)(n), path)
}

// resolveMapping returns the file that is mapped at the address in the first argument.
func resolveMapping(n *notification) string {
	mappings, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", n.threadID)) // empty if the process has exited
	for line := range strings.Lines(string(mappings)) {
		pathIndex := strings.IndexByte(line, '/')
		if pathIndex < 0 {
			continue
		}
		var start, end uint64
		_, err := fmt.Sscanf(line, "%x-%x", &start, &end)
		if err == nil && start <= n.arguments[0] && n.arguments[0] < end {
			return strings.TrimSpace(line[pathIndex:])
		}
	}
	return ""
}

// readString returns the NUL-terminated string that an argument points to.
func readString(n *notification, argumentIndex int) string {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.threadID))
	if err != nil {
		return ""
	}
	defer memory.Close()
	buffer := make([]byte, unix.PathMax)
	length, _ := memory.ReadAt(buffer, int64(n.arguments[argumentIndex])) // short at the end of a mapping
	text, _, _ := bytes.Cut(buffer[:length], []byte{0})
	return string(text)
}
