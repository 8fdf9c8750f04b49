package terminal

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEscapeReplacesNonGraphicCharacters(t *testing.T) {
	require.Equal(t, `é \x1b[2J\u009b\u202e\xff\n`, Escape("é \x1b[2J\u009b\u202e\xff\n"))
}

func TestEscapeJSONReplacesNonGraphicCharacters(t *testing.T) {
	require.Equal(t, "[\n"+`"é\u007f\u009b\udb40\udc01"]`, string(EscapeJSON([]byte("[\n\"é\x7f\u009b\U000e0001\"]"))))
}
