package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"sync/atomic"
)

type digest = [sha256.Size]byte

// A password is a stored hash and the cache of the text that matched it. A change of password
// makes a new one, which is how the cache is emptied.
type password struct {
	algorithm string
	hash      []byte // empty if no text matches

	key      [16]byte               // for fingerprints; never leaves memory
	verified atomic.Pointer[digest] // the right text's fingerprint, once it has been seen
	queue    loginQueue             // where logins wait until then
}

func newPassword(algorithm string, hash []byte) *password {
	p := &password{algorithm: algorithm, hash: hash, queue: newLoginQueue()}
	rand.Read(p.key[:])
	return p
}

func noPassword() *password { return newPassword(rabbitSHA256, nil) }

// hashPassword hashes a user's new password.
func (d *Directory) hashPassword(user, text string) (*password, error) {
	if user == Guest && text == Guest {
		// Everyone knows this one. A slow hash would protect nothing and delay the first start.
		salt := make([]byte, rabbitSaltBytes)
		rand.Read(salt)
		return newPassword(rabbitSHA256, rabbitHash(rabbitSHA256, salt, text)), nil
	}
	hash, err := d.slowHash(text)
	if err != nil {
		return nil, err
	}
	p := newPassword(settPBKDF2, hash)
	p.cacheMatch(text)
	return p, nil
}

// parsePassword reads a hash as it is exported.
func parsePassword(algorithm, encoded string) (*password, error) {
	if encoded == "" {
		return noPassword(), nil
	}
	algorithm = cmp.Or(algorithm, rabbitSHA256)
	size := slowHashBytes
	if h := rabbitDigest(algorithm); h != nil {
		size = rabbitSaltBytes + h.Size()
	} else if algorithm != settPBKDF2 {
		return nil, newInvalidError("hashing algorithm %.80q is none of %s, %s, %s and %s",
			algorithm, settPBKDF2, rabbitSHA256, rabbitSHA512, rabbitMD5)
	}
	hash, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err != nil:
		return nil, newInvalidError("the password hash is not base64")
	case len(hash) != size:
		return nil, newInvalidError("the password hash has %d bytes, but one made by %s has %d", len(hash), algorithm, size)
	case algorithm == settPBKDF2 && (parseRounds(hash) < 1 || parseRounds(hash) > maxRounds):
		return nil, newInvalidError("the password hash has %d rounds; the range is 1 to %d", uint32(parseRounds(hash)), maxRounds)
	}
	return newPassword(algorithm, hash), nil
}

// fingerprint is a keyed hash of the text. It is never disclosed, so a prefixed key serves as well
// as HMAC, in a quarter of the blocks and with no allocation.
func (p *password) fingerprint(text string) digest {
	buffer := append(make([]byte, 0, 128), p.key[:]...)
	return sha256.Sum256(append(buffer, text...))
}

func (p *password) cacheMatch(text string) { p.verified.Store(new(p.fingerprint(text))) }

// A cacheResult is what the cached fingerprint shows of a login, without a slow hash.
type cacheResult uint8

const (
	wrong cacheResult = iota
	right
	undecided
)

func (p *password) checkCache(text string) cacheResult {
	if text == "" || len(p.hash) == 0 {
		return wrong
	}
	if proven := p.verified.Load(); proven != nil {
		if given := p.fingerprint(text); subtle.ConstantTimeCompare(given[:], proven[:]) == 1 {
			return right
		}
		return wrong
	}
	if p.algorithm == settPBKDF2 {
		return undecided
	}
	if !matchesRabbitHash(p.algorithm, p.hash, text) {
		return wrong
	}
	p.cacheMatch(text)
	return right
}
