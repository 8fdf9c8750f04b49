package storage

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/settmq/sett/storage/internal/keyspace"
)

// A backup is this line and then frames: the snapshot's version, each key with its value, a frame
// for each problem if it is incomplete, and an empty frame that marks the end.
const backupLine = "sett backup format 1\n"

// problemKey is the key of a frame that holds a Problem as JSON. It is in no keyspace, so a release
// that does not know it refuses the backup, and never takes it for a complete one.
const problemKey = "!"

const backupBufferSize = 256 << 10

type backupWriter struct{ frameWriter }

func newBackupWriter(w io.Writer, version uint64) (*backupWriter, error) {
	if _, err := io.WriteString(w, backupLine); err != nil {
		return nil, err
	}
	out := &backupWriter{frameWriter{w: bufio.NewWriterSize(w, backupBufferSize)}}
	return out, out.write(nil, binary.BigEndian.AppendUint64(nil, version))
}

func (b *backupWriter) finish(problems Problems) error {
	for _, problem := range problems {
		value, _ := json.Marshal(problem) // it has only strings and a number
		if err := b.write([]byte(problemKey), value); err != nil {
			return err
		}
	}
	if err := b.write(nil, nil); err != nil {
		return err
	}
	return b.w.Flush()
}

type backupReader struct {
	frameReader
	version uint64
}

func newBackupReader(r io.Reader) (*backupReader, error) {
	in := &backupReader{r: bufio.NewReaderSize(r, backupBufferSize)}
	line := make([]byte, len(backupLine))
	if err := readFull(in.r, line); err != nil {
		return nil, err
	}
	if string(line) != backupLine {
		return nil, errors.New("the input is not a backup in format 1")
	}
	key, value, err := in.read()
	if err != nil {
		return nil, err
	}
	if len(key) != 0 || len(value) != 8 {
		return nil, errBadBackup
	}
	in.version = binary.BigEndian.Uint64(value)
	return in, nil
}

// visitKeys reads to the end of the input, and returns the problems that the backup records.
func (b *backupReader) visitKeys(visit func(key, value []byte) error) (problems Problems, _ error) {
	for {
		key, value, err := b.read()
		switch {
		case err != nil:
		case len(key) == 0:
			return problems, b.checkEnd()
		case string(key) == problemKey:
			problems = append(problems, Problem{})
			err = json.Unmarshal(value, &problems[len(problems)-1])
		case keyspace.IsValidKey(key):
			err = visit(key, value)
		default:
			err = errBadBackup
		}
		if err != nil {
			return nil, err
		}
	}
}

func (b *backupReader) checkEnd() error {
	if n, _ := io.ReadFull(b.r, make([]byte, 1)); n > 0 {
		return errors.New("the input has trailing data after the end of the backup")
	}
	return nil
}

// VerifyBackup reads a backup to its end and verifies its checksums. It returns an *IncompleteError
// if the backup says that it lacks something.
func VerifyBackup(r io.Reader) error {
	in, err := newBackupReader(r)
	if err != nil {
		return err
	}
	problems, err := in.visitKeys(func(_, _ []byte) error { return nil })
	if err != nil {
		return err
	}
	return problems.toError()
}
