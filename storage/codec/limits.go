package codec

// Lengths of stored values.
const (
	// MaxChunkLength is the length of every chunk of a blob but the last, unless the blob is inline.
	MaxChunkLength = 1 << 20
	// PageLength is the length at which a page of small blocks is closed. Reading one block verifies the whole page.
	PageLength = 32 << 10
	// ValueLogThreshold is the length from which a value is stored in the value log, and not in the LSM tree.
	ValueLogThreshold = 4 << 10
	// MaxInlineLength leaves space for a header below ValueLogThreshold. Records define what is live, so they
	// must stay out of the value log, whose garbage collection can restore deleted keys.
	MaxInlineLength = ValueLogThreshold - 128
)
