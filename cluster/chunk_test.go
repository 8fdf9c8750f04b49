package cluster

import (
	"bytes"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// assembleBatches returns the batches that a chunkAssembler yields for entries of term.
func assembleBatches(term uint64, entries ...[]byte) (batches [][]byte) {
	var a chunkAssembler
	for _, data := range entries {
		if batch, complete := a.add(&raft.Log{Term: term, Data: data}); complete {
			batches = append(batches, batch)
		}
	}
	return batches
}

func TestChunkAssemblerAcceptsOnlyCompleteBatchesOfEntryTerm(t *testing.T) {
	const chunkSize = 30
	long, short := bytes.Repeat([]byte("1234567"), chunkSize/3), []byte("short")
	three, one := slices.Collect(splitIntoChunks(4, long, chunkSize)), slices.Collect(splitIntoChunks(4, short, chunkSize))[0]
	for name, c := range map[string]struct{ actual, expected [][]byte }{
		"complete":             {assembleBatches(4, three[0], three[1], three[2], one), [][]byte{long, short}},
		"empty":                {assembleBatches(4, slices.Collect(splitIntoChunks(4, nil, chunkSize))...), [][]byte{{}}},
		"exactly full":         {assembleBatches(4, slices.Collect(splitIntoChunks(4, long[:chunkSize], chunkSize))...), [][]byte{long[:chunkSize]}},
		"without last chunk":   {assembleBatches(4, three[0], three[1], one), [][]byte{short}},
		"without first chunk":  {assembleBatches(4, three[1], three[2], one), [][]byte{nil, short}},
		"without middle chunk": {assembleBatches(4, three[0], three[2], one), [][]byte{nil, short}},
		"earlier term":         {assembleBatches(6, three[0], three[1], three[2], one), [][]byte{nil, nil}},
	} {
		require.Equal(t, c.expected, c.actual, name)
	}
}
