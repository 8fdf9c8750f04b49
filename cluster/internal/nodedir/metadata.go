package nodedir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
)

// ErrCorruptMetadata marks a metadata file that fails its checksum or cannot be decoded.
var ErrCorruptMetadata = errors.New("corrupt metadata")

// encodeMetadata returns value as JSON, followed by a line with its CRC-32. The bits are written as
// spaces and tabs, so the first release still reads the file, and drops the checksum when it rewrites it.
func encodeMetadata(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	return append(data, encodeChecksum(data)...), err
}

func encodeChecksum(data []byte) string {
	return strings.NewReplacer("0", " ", "1", "\t").Replace(fmt.Sprintf("\n%032b", crc32.ChecksumIEEE(data)))
}

// decodeMetadata also accepts a file without a checksum.
func decodeMetadata(data []byte, value any) error {
	content := bytes.TrimRight(data, " \t\r\n")
	if checksum := string(data[len(content):]); len(checksum) > 1 && checksum != encodeChecksum(content) {
		return errors.New("checksum mismatch")
	}
	return json.Unmarshal(content, value)
}

// RewriteIfChanged saves value unless the file has exactly that content.
func (d Dir) RewriteIfChanged(name string, value any) error {
	expected, err := encodeMetadata(value)
	if err != nil {
		return err
	}
	if actual, err := os.ReadFile(d.Join(name)); err == nil && bytes.Equal(actual, expected) {
		return nil
	}
	return d.Save(name, value)
}
