//go:build linux

package storage

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/storage/internal/diskspace"
)

var (
	eioRounds   = flag.Int("eio-rounds", 0, "fail each of the first so many calls of every system call, one run for each")
	eioWorkload = flag.String("eio-workload", "", "internal: run the workload in this directory")
)

func listEIOBatches() (batches [][]store.Op) {
	for i := range uint64(2) {
		batches = append(batches, []store.Op{
			store.PutRecord{Key: store.RecordKey{Kind: 9, ID: i}, Value: newTestMessage(i, 100)},
			store.Append{Subqueue: store.SubqueueID(70 + i), Entries: newEntries(0, 10, 10_000)},
			store.DropSubqueue{Subqueue: store.SubqueueID(31 + i)},
		})
	}
	return batches
}

// runEIOWorkload commits, flushes, compacts and collects, and prints a line for each confirmed batch.
func runEIOWorkload(dir string) {
	s, err := open(Config{Dir: dir}, diskspace.MeasureFree)
	if err != nil {
		return
	}
	defer s.Close()
	for _, batch := range listEIOBatches() {
		if s.Commit(batch) != nil {
			return
		}
		fmt.Println("confirmed")
		_ = s.maintainer.reclaim()
	}
}

// strace counts the calls of each thread apart, so a run may get the error in several threads.
func TestStoreLosesNothingToAnIOError(t *testing.T) {
	if *eioWorkload != "" {
		runEIOWorkload(*eioWorkload)
		return
	}
	if err := exec.CommandContext(t.Context(), "strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skip("strace is not usable:", err)
	}
	type fault struct {
		call  string
		index int
	}
	faults := []fault{{"ftruncate", 3}, {"msync", 5}}
	for _, call := range []string{"ftruncate", "openat", "mmap", "msync", "fsync", "unlinkat", "renameat", "write", "pwrite64", "pread64"} {
		for index := range *eioRounds {
			faults = append(faults, fault{call, 1 + index})
		}
	}

	p := newPopulatedStore(t)
	p.prepareCollection()
	require.NoError(t, p.Close())
	for _, f := range faults {
		t.Run(fmt.Sprint(f.call, "/", f.index), func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "data")
			require.NoError(t, os.CopyFS(dir, os.DirFS(p.dir.Path)))
			trace := filepath.Join(t.TempDir(), "trace")
			output, _ := exec.CommandContext(t.Context(), "strace", "-f", "-y", "--seccomp-bpf", "-o", trace, "-e", "trace="+f.call,
				"-e", fmt.Sprintf("inject=%s:error=EIO:when=%d", f.call, f.index),
				os.Args[0], "-test.run=^TestStoreLosesNothingToAnIOError$", "-test.timeout=2m", "-eio-workload="+dir).CombinedOutput()
			require.False(t, bytes.Contains(output, []byte("test timed out")), "the workload hangs")
			traced, err := os.ReadFile(trace)
			require.NoError(t, err)
			for line := range strings.Lines(string(traced)) {
				if strings.Contains(line, "INJECTED") {
					t.Log(line)
				}
			}

			s, expected := openWithoutMaintenance(t, dir), newModel()
			for _, op := range p.history {
				expected.apply(op)
			}
			confirmedCount := bytes.Count(output, []byte("confirmed\n"))
			subqueues := recoverState(t, s).Subqueues
			for i, batch := range listEIOBatches() {
				if _, committed := subqueues[store.SubqueueID(70+i)]; committed || i < confirmedCount {
					for _, op := range batch {
						expected.apply(op)
					}
				}
			}
			expected.compare(t, s)
			require.NoError(t, s.Scrub(t.Context()))
		})
	}
}
