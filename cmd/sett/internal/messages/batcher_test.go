package messages

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// readBatches must yield the lines and line numbers of a regexp split, for any read size.
func FuzzReadBatches(f *testing.F) {
	for _, seed := range []string{"", "a", "a\r\nb\rc\n\n \nd\r", "\r\n\r\r\né\n\r"} {
		f.Add(seed)
	}
	type line struct {
		number int
		text   string
	}
	f.Fuzz(func(t *testing.T, input string) {
		if !utf8.ValidString(input) || strings.HasPrefix(input, "\ufeff") {
			t.Skip("decoding would change it")
		}
		var expected []line
		for i, text := range regexp.MustCompile(`\r\n|\r|\n`).Split(input, -1) {
			if strings.TrimSpace(text) != "" {
				expected = append(expected, line{i + 1, text})
			}
		}
		for _, reader := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			var actual []line
			batchedCount := 0
			for b := range readBatches(reader, func(dst, text []byte, lineNumber int) ([]byte, error) {
				actual = append(actual, line{lineNumber, string(text)})
				return dst, nil
			}) {
				batchedCount += len(b.lineNumbers)
			}
			require.Equal(t, expected, actual)
			require.Equal(t, len(expected), batchedCount, "lines in batches")
		}
	})
}
