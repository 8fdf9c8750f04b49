package nodedir

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDecodeMetadataDetectsEveryFlippedBit(t *testing.T) {
	expected := map[string]string{"CurrentTerm": "7", "LastVoteCand": "a@h:1"}
	data, err := encodeMetadata(expected)
	require.NoError(t, err)
	for bit := range 8 * len(data) {
		corrupt := bytes.Clone(data)
		corrupt[bit/8] ^= 1 << (bit % 8)
		if err := decodeMetadata(corrupt, new(map[string]string)); err == nil {
			t.Fatalf("%q is accepted", corrupt)
		}
	}
	for _, valid := range [][]byte{data, bytes.TrimSpace(data)} { // the first release wrote no checksum
		var actual map[string]string
		if err := decodeMetadata(valid, &actual); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("%q decodes to %v: %v", valid, actual, err)
		}
	}
}
