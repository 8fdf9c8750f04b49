package api

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/storage"
)

type incompleteStore struct{ Store }

func (incompleteStore) Backup(w io.Writer) error {
	_, _ = io.WriteString(w, "the whole file")
	return &storage.IncompleteError{Problems: storage.Problems{{Description: "1 message lost"}}}
}

func TestBackupRouteSendsIncompleteFileAndThenCutsConnection(t *testing.T) {
	f := start(t, func(c *Config) { c.Store = incompleteStore{c.Store} })
	response, err := f.client.Do(f.newRequest("GET /api/backup", ""))
	require.NoError(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "the whole file" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q and %v, expected the whole file and an unexpected EOF", body, err)
	}
	f.do("GET /api/backup?allow_incomplete=true", "").assertStatus(200, "the whole file")
}
