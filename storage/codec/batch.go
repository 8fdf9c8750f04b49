package codec

import (
	"encoding/binary"
	"fmt"

	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

// Each operation of an encoded batch begins with its tag.
const (
	tagPutRecord = iota + 1
	tagDeleteRecord
	tagAppend
	tagSettle
	tagSetRequeueCounts
	tagDropSubqueue
	tagInsertDelayed
	tagDeleteDelayed
	tagDropDelayIndex
	tagPutDedupKey
)

// minSharedLength is the length from which a message that occurs several times in a batch is encoded once.
const minSharedLength = 512

// EncodeBatch appends the encoding of batch to b. It omits transient entries, which a replica does not need.
func EncodeBatch(b []byte, batch []store.Op) []byte {
	e := batchEncoder{out: b}
	for _, op := range batch {
		e.encodeOp(op)
	}
	return e.out
}

type batchEncoder struct {
	out    []byte
	shared map[*byte]uint64 // the long messages so far, numbered from 1
}

func (e *batchEncoder) putUvarints(values ...uint64) { e.out = AppendUvarints(e.out, values...) }

func (e *batchEncoder) encodeOp(op store.Op) {
	switch op := op.(type) {
	case store.PutRecord:
		e.putUvarints(tagPutRecord, uint64(op.Key.Kind), op.Key.ID, uint64(len(op.Value)))
		e.out = append(e.out, op.Value...)
	case store.DeleteRecord:
		e.putUvarints(tagDeleteRecord, uint64(op.Key.Kind), op.Key.ID)
	case store.Append:
		e.encodeEntries(tagAppend, uint64(op.Subqueue), op.Entries)
	case store.InsertDelayed:
		e.encodeEntries(tagInsertDelayed, uint64(op.DelayIndex), []store.Entry{op.Entry})
	case store.Settle:
		e.putUvarints(tagSettle, uint64(op.Subqueue), uint64(len(op.Spans)))
		for _, span := range op.Spans {
			e.putUvarints(span.From, span.To-span.From)
		}
	case store.SetRequeueCounts:
		e.putUvarints(tagSetRequeueCounts, uint64(op.Subqueue), uint64(len(op.Counts)))
		for _, c := range op.Counts {
			e.putUvarints(c.Seq, uint64(c.Count))
		}
	case store.DropSubqueue:
		e.putUvarints(tagDropSubqueue, uint64(op.Subqueue))
	case store.DeleteDelayed:
		e.putUvarints(tagDeleteDelayed, uint64(op.DelayIndex), uint64(op.At), op.Seq)
	case store.DropDelayIndex:
		e.putUvarints(tagDropDelayIndex, uint64(op.DelayIndex))
	case store.PutDedupKey:
		e.putUvarints(tagPutDedupKey, uint64(op.Until))
		e.out = append(e.out, op.Key[:]...)
	default:
		panic(fmt.Sprintf("unknown operation %T", op))
	}
}

// encodeEntries follows each entry with the number of an earlier entry's message that it shares, or zero.
func (e *batchEncoder) encodeEntries(tag, id uint64, entries []store.Entry) {
	var persistent uint64
	for i := range entries {
		if entries[i].Persistent {
			persistent++
		}
	}
	if persistent == 0 {
		return
	}
	e.putUvarints(tag, id, persistent)
	var previous Position
	for i := range entries {
		if stored := (StoredEntry{Entry: entries[i]}); stored.Persistent {
			earlier := e.deduplicate(stored.Message)
			if earlier > 0 {
				stored.Message = nil
			}
			e.out = binary.AppendUvarint(stored.AppendTo(e.out, previous), earlier)
			previous = stored.Position()
		}
	}
}

func (e *batchEncoder) deduplicate(m message.Message) (earlier uint64) {
	if len(m) < minSharedLength {
		return 0
	}
	if e.shared == nil {
		e.shared = map[*byte]uint64{}
	}
	earlier = e.shared[&m[0]]
	if earlier == 0 {
		e.shared[&m[0]] = uint64(len(e.shared) + 1)
	}
	return earlier
}

// DecodeBatch is the inverse of EncodeBatch. The returned operations alias encoded.
func DecodeBatch(encoded []byte) (batch []store.Op, _ error) {
	d := batchDecoder{Rest: encoded}
	for d.More() {
		batch = append(batch, d.decodeOp())
	}
	return batch, d.Err
}

type batchDecoder struct {
	Decoder
	shared []message.Message
}

func (d *batchDecoder) decodeOp() store.Op {
	switch d.Uvarint() {
	case tagPutRecord:
		return store.PutRecord{Key: d.recordKey(), Value: d.Take(d.Uvarint())}
	case tagDeleteRecord:
		return store.DeleteRecord{Key: d.recordKey()}
	case tagAppend:
		return store.Append{Subqueue: store.SubqueueID(d.Uvarint()), Entries: d.decodeEntries()}
	case tagInsertDelayed:
		if delayIndex, entries := store.DelayIndexID(d.Uvarint()), d.decodeEntries(); len(entries) == 1 {
			return store.InsertDelayed{DelayIndex: delayIndex, Entry: entries[0]}
		}
	case tagSettle:
		op := store.Settle{Subqueue: store.SubqueueID(d.Uvarint()), Spans: make([]store.Span, d.Count())}
		for i := range op.Spans {
			from := d.Uvarint()
			op.Spans[i] = store.Span{From: from, To: from + d.Uvarint()}
		}
		return op
	case tagSetRequeueCounts:
		op := store.SetRequeueCounts{Subqueue: store.SubqueueID(d.Uvarint()), Counts: make([]store.RequeueCount, d.Count())}
		for i := range op.Counts {
			op.Counts[i] = store.RequeueCount{Seq: d.Uvarint(), Count: uint32(d.Uvarint())}
		}
		return op
	case tagDropSubqueue:
		return store.DropSubqueue{Subqueue: store.SubqueueID(d.Uvarint())}
	case tagDeleteDelayed:
		return store.DeleteDelayed{DelayIndex: store.DelayIndexID(d.Uvarint()), At: store.Instant(d.Uvarint()), Seq: d.Uvarint()}
	case tagDropDelayIndex:
		return store.DropDelayIndex{DelayIndex: store.DelayIndexID(d.Uvarint())}
	case tagPutDedupKey:
		op := store.PutDedupKey{Until: store.Instant(d.Uvarint())}
		copy(op.Key[:], d.Take(uint64(len(op.Key))))
		return op
	}
	d.Fail()
	return nil
}

func (d *batchDecoder) recordKey() store.RecordKey {
	return store.RecordKey{Kind: byte(d.Uvarint()), ID: d.Uvarint()}
}

func (d *batchDecoder) decodeEntries() []store.Entry {
	entries := make([]store.Entry, d.Count())
	var stored StoredEntry
	for i := range entries {
		stored.DecodeNext(&d.Decoder)
		switch earlier := d.Uvarint(); {
		case earlier > uint64(len(d.shared)), earlier == 0 && len(stored.Message) == 0:
			d.Fail()
		case earlier > 0:
			stored.Message = d.shared[earlier-1]
		case len(stored.Message) >= minSharedLength:
			d.shared = append(d.shared, stored.Message)
		}
		entries[i] = stored.Entry
	}
	return entries
}
