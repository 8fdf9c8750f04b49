package kv

import (
	"bytes"
	"hash/crc32"
	"io"
	"slices"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
)

// Flags of a Badger entry.
const (
	flagDeleted      = 1 << 0
	flagValuePointer = 1 << 1
)

// An offlineFile is a file that keys were read from.
type offlineFile struct {
	contents io.ReaderAt
	level    int // unknownLevel without a MANIFEST; logLevel for a log
	id       uint64
	firstKey []byte
}

const (
	logLevel     = -1
	unknownLevel = -2
)

// mayOverride reports whether f may hold newer versions of the keys in other.
func (f *offlineFile) mayOverride(other *offlineFile) bool {
	switch {
	case f.level == logLevel:
		return true
	case f == other, other.level == logLevel:
		return false
	case f.level == unknownLevel:
		return true
	}
	return f.level < other.level || f.level == 0 && other.level == 0 && f.id > other.id
}

// An offlineEntry is one version of a key. Its value stays in the file.
type offlineEntry struct {
	file     *offlineFile
	version  uint64
	offset   int64
	length   uint32
	checksum uint32 // of the value, as it is read a second time
	flags    byte
}

// newOfflineEntry describes an entry whose value is a subslice of data, the contents of file.
func newOfflineEntry(file *offlineFile, data []byte, entry salvagedEntry) offlineEntry {
	value := entry.value
	return offlineEntry{
		file: file, version: entry.version, flags: entry.flags,
		offset: int64(cap(data) - cap(value)), length: uint32(len(value)), checksum: crc32.ChecksumIEEE(value),
	}
}

func (e offlineEntry) isDeleted() bool { return e.flags&flagDeleted != 0 }

func (e offlineEntry) read() ([]byte, error) {
	value := make([]byte, e.length)
	if err := readWithRetries(e.file.contents, value, e.offset); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(value) != e.checksum {
		return nil, errUnstableRead
	}
	return value, nil
}

// A lostRange is a part of a file that cannot be read. It may have held any keys in its range,
// deletions included, with versions up to MaxVersion.
type lostRange struct {
	keyspace.Range
	file       *offlineFile
	maxVersion uint64
}

func (r lostRange) isUnbounded() bool { return r.From == nil && r.To == nil }

// OfflineKeys is the newest readable version of each key of a store. It is built without Badger,
// which would change the files, and would stop at the first corrupt block of a table or log.
type OfflineKeys struct {
	entries    map[string]offlineEntry
	logged     map[string]offlineEntry // the last intact copy of each value in the value logs
	lost       []lostRange
	MaxVersion uint64
}

// put keeps the entry unless a newer version is known.
func (k *OfflineKeys) put(key []byte, entry offlineEntry) {
	if known, found := k.entries[string(key)]; !found || entry.version >= known.version {
		k.entries[string(key)] = entry
	}
	k.MaxVersion = max(k.MaxVersion, entry.version)
}

// Set overrides every stored version of key. An empty value deletes it.
func (k *OfflineKeys) Set(key, value []byte) {
	file := &offlineFile{contents: bytes.NewReader(value), level: logLevel}
	entry := newOfflineEntry(file, value, salvagedEntry{value: value, version: k.MaxVersion})
	if len(value) == 0 {
		entry.flags = flagDeleted
	}
	k.entries[string(key)] = entry
}

// SetPairs applies pairs as AppendPair encodes them.
func (k *OfflineKeys) SetPairs(pairs []byte) {
	for d := (codec.Decoder{Rest: pairs}); d.More(); {
		if key, value := d.Pair(); len(key) > 0 {
			k.Set(key, value)
		}
	}
}

// Read returns a value, or ErrCorrupt if it is deleted, missing or corrupt.
//
// A value in a value log is found by its key and not by its pointer, so it survives the loss of the
// table block with that pointer. Such a key never changes its value.
func (k *OfflineKeys) Read(key []byte) ([]byte, error) {
	entry, found := k.locate(key)
	if !found || entry.length == 0 {
		return nil, codec.ErrCorrupt
	}
	return entry.read()
}

func (k *OfflineKeys) locate(key []byte) (_ offlineEntry, found bool) {
	entry, inTree := k.entries[string(key)]
	if inTree && (entry.isDeleted() || entry.flags&flagValuePointer == 0) {
		return entry, !entry.isDeleted()
	}
	logged, found := k.logged[string(key)]
	// Another version of a page is from a batch that never committed, and whose id was used again.
	return logged, found && (!inTree || key[0] == keyspace.Chunk || logged.version == entry.version)
}

// IsDeleted reports whether the newest entry of key is a deletion.
func (k *OfflineKeys) IsDeleted(key []byte) bool { return k.entries[string(key)].isDeleted() }

// List returns the live keys of a keyspace, in order.
func (k *OfflineKeys) List(keyPrefix byte) (keys [][]byte) {
	for key, entry := range k.entries {
		if key[0] == keyPrefix && !entry.isDeleted() && keyspace.IsValidKey([]byte(key)) {
			keys = append(keys, []byte(key))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys
}

// MayHaveLost reports whether an unreadable part of a file may have held one of keys.
func (k *OfflineKeys) MayHaveLost(keys keyspace.Range) bool {
	return slices.ContainsFunc(k.lost, func(r lostRange) bool { return r.Overlaps(keys) })
}

// MayBeOutdated reports whether a newer version of key, or its deletion, may have been in a lost
// range. It ignores unbounded ranges, as those would name every key.
func (k *OfflineKeys) MayBeOutdated(key []byte) bool {
	entry := k.entries[string(key)]
	return slices.ContainsFunc(k.lost, func(r lostRange) bool {
		return !r.isUnbounded() && r.Overlaps(keyspace.Range{From: key, To: key}) && entry.version < r.maxVersion && r.file.mayOverride(entry.file)
	})
}

// Has reports whether key is live, and its value has been found.
func (k *OfflineKeys) Has(key []byte) bool {
	_, found := k.locate(key)
	return found
}

// HasLostRanges reports whether a part of any table or commit log is unreadable.
func (k *OfflineKeys) HasLostRanges() bool { return len(k.lost) > 0 }

// UnindexedKeys yields the keys that a value log has and the LSM tree lacks, in no particular order.
func (k *OfflineKeys) UnindexedKeys(yield func(key string) bool) {
	for key := range k.logged {
		if _, inTree := k.entries[key]; !inTree && !yield(key) {
			return
		}
	}
}
