package storage

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core/store"
)

func openWithMaintenance(t testing.TB) *Store {
	t.Helper()
	s, err := Open(Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func reportTimePerMessage(b *testing.B, count int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/message")
}

func BenchmarkAppend(b *testing.B) {
	for _, lengthAndFlag := range []struct{ subqueues, batchSize int }{{1, 1}, {1, 64}, {1, 2000}, {100, 3}, {1000, 3}, {1, 60_000}} {
		b.Run(fmt.Sprintf("subqueues=%d/entries=%d", lengthAndFlag.subqueues, lengthAndFlag.batchSize), func(b *testing.B) {
			s, list := openWithMaintenance(b), newEntries(0, lengthAndFlag.batchSize, 256)
			var batch []store.Op
			for subqueue := range lengthAndFlag.subqueues {
				batch = append(batch, store.Append{Subqueue: store.SubqueueID(subqueue), Entries: list})
			}
			b.ReportAllocs()
			for b.Loop() {
				commit(b, s, batch...)
				for i := range list {
					list[i].Seq += uint64(len(list))
				}
			}
			reportTimePerMessage(b, lengthAndFlag.subqueues*lengthAndFlag.batchSize)
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const stored = 50_000
	s := openWithMaintenance(b)
	commit(b, s, store.Append{Subqueue: 1, Entries: newEntries(0, stored, 256)})
	for _, count := range []int{1, 1000} {
		b.Run(fmt.Sprintf("entries=%d", count), func(b *testing.B) {
			b.ReportAllocs()
			read := 0
			for from := uint64(0); b.Loop(); from = (from + 1001) % (stored - 1000) {
				list, err := s.Read(1, from, count*len(newTestMessage(0, 256)))
				require.NoError(b, err)
				require.Equal(b, min(max(len(list), 1), count), len(list), "entries") // it may end at a block's edge
				require.Equal(b, from+uint64(len(list))-1, list[len(list)-1].Seq, "last")
				read += len(list)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(read), "ns/message")
		})
	}
}

func BenchmarkSettle(b *testing.B) {
	const stored, batchSize = 100_000, 100
	s := openWithMaintenance(b)
	b.ReportAllocs()
	for from := uint64(0); b.Loop(); from += batchSize {
		if from%stored == 0 {
			b.StopTimer()
			commit(b, s, store.Append{Subqueue: 1, Entries: newEntries(from, stored, 256)})
			b.StartTimer()
		}
		commit(b, s, newSettleOp(1, from, from+batchSize))
	}
	reportTimePerMessage(b, batchSize)
}

func BenchmarkLookupAbsentDedupKey(b *testing.B) {
	s := openWithMaintenance(b)
	var batch []store.Op
	for i := range 100_000 {
		batch = append(batch, store.PutDedupKey{Key: store.KeyDigest{byte(i), byte(i >> 8), byte(i >> 16)}, Until: store.Never})
	}
	commit(b, s, batch...)
	for i := 0; b.Loop(); i++ {
		_, err := s.LookupDedupKey(store.KeyDigest{byte(i), byte(i >> 8), 0, 1})
		require.NoError(b, err)
	}
}
