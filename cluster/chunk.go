package cluster

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/hashicorp/raft"
)

const chunkHeaderSize = 8 + 4 + 1

// A chunk is the data of one Raft entry: an encoded batch, or a fragment of one that exceeds tuning.chunkSize.
type chunk struct {
	// term is the term of the session that submitted the chunk. If the entry's term differs, the node lost and
	// regained leadership in between, so the batch is based on stale state and must be ignored.
	term     uint64
	sequence uint32
	isLast   bool
	data     []byte
}

// splitIntoChunks yields the encoded chunks of batch, each with at most size bytes of it. An empty batch yields
// one chunk.
func splitIntoChunks(term uint64, batch []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for c := (chunk{term: term}); !c.isLast; c.sequence++ {
			n := min(len(batch), size)
			c.data = batch[:n]
			c.isLast = n == len(batch)
			batch = batch[n:]
			if !yield(c.encode()) {
				return
			}
		}
	}
}

func (c chunk) encode() []byte {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, chunkHeaderSize+len(c.data)), c.term)
	b = append(binary.BigEndian.AppendUint32(b, c.sequence), 0)
	if c.isLast {
		b[chunkHeaderSize-1] = 1
	}
	return append(b, c.data...)
}

func decodeChunk(b []byte) chunk {
	return chunk{term: binary.BigEndian.Uint64(b), sequence: binary.BigEndian.Uint32(b[8:]), isLast: b[chunkHeaderSize-1] == 1, data: b[chunkHeaderSize:]}
}

// A chunkAssembler holds the data of the chunks of an incomplete batch.
type chunkAssembler [][]byte

// add returns the batch and true if entry is a last chunk. The batch is empty if a chunk is missing, or if its
// term is not its entry's.
func (a *chunkAssembler) add(entry *raft.Log) (batch []byte, complete bool) {
	c := decodeChunk(entry.Data)
	if c.sequence == 0 {
		*a = nil
	}
	if c.term == entry.Term && int(c.sequence) == len(*a) {
		*a = append(*a, c.data)
	} else {
		*a = nil
	}
	if !c.isLast {
		return nil, false
	}
	if len(*a) == 1 {
		batch = c.data
	} else {
		batch = slices.Concat(*a...)
	}
	*a = nil
	return batch, true
}
