package access

import (
	"crypto/sha256"
	"encoding/json"
	"time"
)

// A record is the stored form of one user.
type record struct {
	Name             string                 `json:"name"`
	PasswordHash     string                 `json:"password_hash"`
	HashingAlgorithm string                 `json:"hashing_algorithm"`
	Tags             []string               `json:"tags"`
	Permissions      map[string]grantRecord `json:"permissions"` // by virtual host
	Tokens           map[string]tokenRecord `json:"tokens"`      // by ID
}

type grantRecord struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

type tokenRecord struct {
	SHA256      []byte    `json:"sha256"`
	Description string    `json:"description,omitempty"`
	Created     time.Time `json:"created"`
	Expires     time.Time `json:"expires,omitzero"`
}

func encodeRecord(name string, p *profile) []byte {
	u := p.user(name)
	r := record{u.Name, u.PasswordHash, u.HashingAlgorithm, u.Tags, map[string]grantRecord{}, map[string]tokenRecord{}}
	for vhost, g := range p.grants {
		r.Permissions[vhost] = grantRecord{g[Configure].source, g[Write].source, g[Read].source}
	}
	for id, t := range p.tokens {
		r.Tokens[id] = tokenRecord{t.hash[:], t.Description, t.Created, t.Expires}
	}
	value, _ := json.Marshal(r) // only a year past 9999 could fail, and no Duration reaches one
	return value
}

func decodeRecord(value []byte) (name string, p *profile, err error) {
	var r record
	if err := json.Unmarshal(value, &r); err != nil {
		return "", nil, err
	}
	if err := checkName("the user name", r.Name); err != nil {
		return "", nil, err
	}
	p = newProfile()
	p.tags = r.Tags
	if p.password, err = parsePassword(r.HashingAlgorithm, r.PasswordHash); err != nil {
		return "", nil, err
	}
	for vhost, g := range r.Permissions {
		if p.grants[vhost], err = (Permission{r.Name, vhost, g.Configure, g.Write, g.Read}).compile(); err != nil {
			return "", nil, err
		}
	}
	for id, t := range r.Tokens {
		if len(t.SHA256) != sha256.Size {
			return "", nil, newInvalidError("the hash of token %q has %d bytes, not %d", id, len(t.SHA256), sha256.Size)
		}
		p.tokens[id] = &token{Token{id, r.Name, t.Description, t.Created, t.Expires}, digest(t.SHA256)}
	}
	return r.Name, p, nil
}
