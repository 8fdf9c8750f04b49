package main

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// A byteSize is a flag value in bytes, such as 16MiB, 2GB or 4096.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 16MiB or 2GB", text)
	}
	*s = byteSize(n)
	return nil
}

func (s byteSize) String() string { return humanize.IBytes(uint64(s)) }
