// Package receipt converts the ids of a queue's leases to tokens that cannot be guessed, and back.
// It also remembers which recent leases were acknowledged, so that a repeated ack can succeed.
package receipt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
)

const (
	// ackWindow is the number of most recent ids for which WasAcked can report true.
	ackWindow = 1 << 20

	// tokenPrefix keeps a token from starting with a dash, which a command line would parse as a flag.
	tokenPrefix = 'r'
	tokenLength = 23
)

// An ID numbers a lease within its queue. The first is 1.
type ID uint64

// An Issuer issues the receipts of one queue. Its key is random and never stored, so a token is
// invalid for another queue and after a restart. It is not safe for concurrent use.
type Issuer struct {
	cipher   cipher.Block
	encoding *base64.Encoding
	block    [aes.BlockSize]byte // scratch space, which would otherwise escape to the heap
	lastID   ID
	acked    []uint64 // a ring buffer of up to ackWindow bits, indexed by id
}

// NewIssuer returns an Issuer with a new key.
func NewIssuer() *Issuer {
	var key [16]byte
	_, _ = rand.Read(key[:])          // never fails
	block, _ := aes.NewCipher(key[:]) // fails only for an invalid key length
	return &Issuer{cipher: block, encoding: base64.RawURLEncoding.Strict()}
}

// Issue returns the next id and its token: the encryption of the id and eight zero bytes, which
// Parse checks to detect a forgery.
func (r *Issuer) Issue() (ID, string) {
	r.lastID++
	word, mask := locateAckBit(r.lastID)
	if word == len(r.acked) {
		r.acked = append(r.acked, 0)
	}
	r.acked[word] &^= mask

	r.block = [aes.BlockSize]byte{}
	binary.BigEndian.PutUint64(r.block[:], uint64(r.lastID))
	r.cipher.Encrypt(r.block[:], r.block[:])
	return r.lastID, string(r.encoding.AppendEncode(append(make([]byte, 0, tokenLength), tokenPrefix), r.block[:]))
}

// Parse returns the id of a token that r has issued. A nil Issuer has issued none.
func (r *Issuer) Parse(token string) (id ID, valid bool) {
	if r == nil || len(token) != tokenLength || token[0] != tokenPrefix {
		return 0, false
	}
	if n, err := r.encoding.Decode(r.block[:], []byte(token[1:])); err != nil || n != len(r.block) {
		return 0, false
	}
	r.cipher.Decrypt(r.block[:], r.block[:])
	return ID(binary.BigEndian.Uint64(r.block[:])), binary.BigEndian.Uint64(r.block[8:]) == 0
}

// MarkAcked records that the lease id was acknowledged.
func (r *Issuer) MarkAcked(id ID) {
	if word, mask := locateAckBit(id); r.isRecent(id) {
		r.acked[word] |= mask
	}
}

// WasAcked reports whether id was passed to MarkAcked, and is among the last ackWindow ids.
func (r *Issuer) WasAcked(id ID) bool {
	word, mask := locateAckBit(id)
	return r.isRecent(id) && r.acked[word]&mask != 0
}

func (r *Issuer) isRecent(id ID) bool { return r.lastID-id < ackWindow }

func locateAckBit(id ID) (word int, mask uint64) {
	return int(id % ackWindow / 64), 1 << (id % 64)
}
