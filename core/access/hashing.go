package access

import (
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/binary"
	"hash"
	"slices"
)

// The hashing algorithms. A hash of ours is the number of rounds (big-endian), the salt and the key.
// One of RabbitMQ's is the salt, then the digest of the salt and the password.
const (
	settPBKDF2   = "sett_password_hashing_pbkdf2_sha256"
	rabbitSHA256 = "rabbit_password_hashing_sha256"
	rabbitSHA512 = "rabbit_password_hashing_sha512"
	rabbitMD5    = "rabbit_password_hashing_md5"
)

const (
	defaultRounds = 600_000
	maxRounds     = 2_000_000 // so that no imported hash can hold up other logins for long

	roundsBytes     = 4
	slowHeaderBytes = roundsBytes + 16
	slowHashBytes   = slowHeaderBytes + sha256.Size
	rabbitSaltBytes = 4
)

type deriveKeyFunc func(text string, salt []byte, rounds int) ([]byte, error)

// deriveKey is the slow hash. It digests the password first because HMAC pads its key with zeros,
// which would make "secret" and "secret\x00" the same password.
func deriveKey(text string, salt []byte, rounds int) ([]byte, error) {
	sum := sha256.Sum256([]byte(text))
	return pbkdf2.Key(sha256.New, string(sum[:]), salt, rounds, sha256.Size)
}

func (d *Directory) slowHash(text string) ([]byte, error) {
	header := make([]byte, slowHeaderBytes)
	binary.BigEndian.PutUint32(header, uint32(d.HashRounds))
	rand.Read(header[roundsBytes:])
	key, err := d.deriveKey(text, header[roundsBytes:], d.HashRounds)
	return append(header, key...), err
}

func (d *Directory) matchesSlowHash(stored []byte, text string) bool {
	key, err := d.deriveKey(text, stored[roundsBytes:slowHeaderBytes], parseRounds(stored))
	return err == nil && subtle.ConstantTimeCompare(key, stored[slowHeaderBytes:]) == 1
}

func parseRounds(stored []byte) int { return int(binary.BigEndian.Uint32(stored)) }

// rabbitDigest returns the digest behind one of RabbitMQ's algorithms, or nil for any other name.
func rabbitDigest(algorithm string) hash.Hash {
	switch algorithm {
	case rabbitSHA256:
		return sha256.New()
	case rabbitSHA512:
		return sha512.New()
	case rabbitMD5:
		return md5.New()
	}
	return nil
}

func rabbitHash(algorithm string, salt []byte, text string) []byte {
	h := rabbitDigest(algorithm)
	h.Write(salt)
	h.Write([]byte(text))
	return h.Sum(slices.Clone(salt))
}

func matchesRabbitHash(algorithm string, stored []byte, text string) bool {
	return subtle.ConstantTimeCompare(stored, rabbitHash(algorithm, stored[:rabbitSaltBytes], text)) == 1
}
