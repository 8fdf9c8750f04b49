package storage

import (
	"encoding/binary"
	"slices"

	"github.com/settmq/sett/storage/codec"
	"github.com/settmq/sett/storage/internal/keyspace"
	"github.com/settmq/sett/storage/internal/kv"
)

func (w *writer) newBlobID() (id codec.BlobID) {
	binary.BigEndian.PutUint64(id[8:], w.NewID())
	return id
}

func (w *writer) stageBlob(ref codec.BlobRef, data []byte) {
	for i := range ref.ChunkCount() {
		w.Put(keyspace.ChunkKey(ref.ID, i), data[i*ref.Stride():][:ref.ChunkLength(i)])
	}
}

func readBlob(txn kv.View, ref codec.BlobRef) ([]byte, error) {
	data := make([]byte, 0, ref.Length)
	for i := range ref.ChunkCount() {
		err := txn.ReadValue(keyspace.ChunkKey(ref.ID, i), func(chunk []byte) error {
			if len(chunk) != ref.ChunkLength(i) {
				return ErrCorrupt
			}
			data = append(data, chunk...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// storeBlob increments the reference count of ref, and stages data if the blob is new. Reference counts are not
// stored: Open derives them from the records, which drops the references of transient entries.
func (a *applier) storeBlob(ref codec.BlobRef, data []byte) {
	if _, stored := a.blobs[ref.ID]; !stored {
		a.writer.stageBlob(ref, data)
	}
	a.blobs[ref.ID]++
}

// storeIfLarge moves e.Message into a blob if it is a large message, and reports whether it did.
func (a *applier) storeIfLarge(e *codec.StoredEntry) bool {
	id, large := e.Message.Identity()
	if large {
		e.Blob = codec.BlobRef{ID: id, Length: uint32(len(e.Message))}
		a.storeBlob(e.Blob, e.Message)
		e.Message = nil
	}
	return large
}

func (a *applier) releaseBlob(ref codec.BlobRef) {
	a.blobs[ref.ID]--
	if a.blobs[ref.ID] == 0 {
		a.releasedBlobs = append(a.releasedBlobs, ref)
	}
}

// deleteReleasedBlobs deletes the blobs whose reference count is still zero. It runs at the end of the batch, so
// that a message that moves between subqueues is not copied.
func (a *applier) deleteReleasedBlobs() {
	for _, ref := range a.releasedBlobs {
		if references, stored := a.blobs[ref.ID]; stored && references == 0 {
			delete(a.blobs, ref.ID)
			for i := range ref.ChunkCount() {
				a.writer.delete(keyspace.ChunkKey(ref.ID, i), ref.ChunkLength(i))
			}
		}
	}
	a.releasedBlobs = slices.Delete(a.releasedBlobs, 0, len(a.releasedBlobs))
}

// An ownedBlob holds the value of one record or delayed entry.
type ownedBlob struct {
	ref        codec.BlobRef
	persistent bool
}

// setBlobOwner records that the value under the key owner refers to blob. Owner keys have their own keyspace, so
// that Open finds them without scanning the delay indexes.
func (a *applier) setBlobOwner(owner []byte, blob ownedBlob) {
	a.blobsByOwner[string(owner)] = blob
	if blob.persistent {
		a.writer.set(keyspace.OwnerKey(owner), blob.ref.AppendTo(nil))
	}
}

// clearBlobOwner releases the blob that the value under a key refers to, if any.
func (a *applier) clearBlobOwner(owner []byte) {
	blob, ok := a.blobsByOwner[string(owner)]
	if !ok {
		return
	}
	delete(a.blobsByOwner, string(owner))
	a.releaseBlob(blob.ref)
	if blob.persistent {
		a.writer.delete(keyspace.OwnerKey(owner), 0)
	}
}
