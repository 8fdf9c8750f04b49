package peer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
)

// WriteMessage writes value as JSON after a 16-bit length, so that ReadMessage consumes none of the
// bytes that follow it.
func WriteMessage(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if len(data) > math.MaxUint16 {
		return fmt.Errorf("peer message too large: size=%d, limit=%d", len(data), math.MaxUint16)
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(data))), data...))
	return err
}

// ReadMessage decodes into value what WriteMessage has written.
func ReadMessage(r io.Reader, value any) error {
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return err
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}
