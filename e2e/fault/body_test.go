package fault

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
)

// An id names a message by its publisher and its number there. The whole body follows from it.
type id struct{ publisher, number uint32 }

const (
	idLength    = 8
	largestBody = 1200 << 10 // takes two chunks
)

func (i id) String() string { return fmt.Sprintf("%d/%d", i.publisher, i.number) }

var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 4*largestBody)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

// filler is mostly short, and now and then of each length that the store treats differently.
func (i id) filler() []byte {
	r := rand.New(rand.NewPCG(uint64(i.publisher), uint64(i.number)))
	most := 300
	switch n := r.IntN(1000); {
	case n < 2:
		most = largestBody
	case n < 20:
		most = 160 << 10
	case n < 120:
		most = 8 << 10
	}
	return noise()[r.IntN(largestBody):][:r.IntN(most)]
}

func (i id) body() []byte {
	body := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, i.publisher), i.number)
	return append(body, i.filler()...)
}

func identify(body []byte) (_ id, intact bool) {
	if len(body) < idLength {
		return id{}, false
	}
	i := id{binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:])}
	return i, bytes.Equal(body[idLength:], i.filler())
}
