package storage

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
)

// bytesDirtied is how much this process has given the kernel to write to disks.
func bytesDirtied(b *testing.B) (bytes int) {
	b.Helper()
	counters, err := os.ReadFile("/proc/self/io")
	if err != nil {
		b.Skip("this system does not count a process's writes")
	}
	_, count, _ := strings.Cut(string(counters), "\nwrite_bytes:")
	_, err = fmt.Sscan(count, &bytes)
	require.NoError(b, err)
	return bytes
}

// What the kernel writes depends on the disk's read-ahead, so it is measured and not asserted.
func BenchmarkInsertDelayedWriteAmplification(b *testing.B) {
	for name, size := range map[string]int{"in the tree": 2 << 10, "in the value log": 40 << 10} {
		b.Run(name, func(b *testing.B) {
			s, m := openWithoutMaintenance(b, b.TempDir()), newTestMessage(1, size)
			before := bytesDirtied(b)
			for seq := uint64(0); b.Loop(); seq++ {
				commit(b, s, store.InsertDelayed{DelayIndex: 1, Entry: newEntry(seq, m)})
			}
			b.ReportMetric(float64(bytesDirtied(b)-before)/float64(b.N), "written-B/op")
		})
	}
}
