package fault

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/e2e/internal/broker"
	"github.com/settmq/sett/internal/testutil"
)

// A backupRun is one "sett backup" under load, with the oracle for its file. The snapshot is of an unknown
// instant between the command's start and its exit, so the oracle allows the state at any of them.
type backupRun struct {
	*broker.Process
	path     string
	finished chan struct{} // closed once the process has exited and the fields below are final

	ledgers                        map[*oracle]*oracle // by the running broker's
	minRecordSteps, maxRecordSteps int64
	deletedChurnCount              int64
}

func (r *fixture) startBackup(source *broker.Broker) *backupRun {
	b := &backupRun{
		path: filepath.Join(r.t.TempDir(), "backup"), finished: make(chan struct{}), ledgers: map[*oracle]*oracle{},
		minRecordSteps: r.records.answeredSteps.Load(), deletedChurnCount: r.churn.deletedCount.Load(),
	}
	for _, f := range r.flows {
		for _, l := range f.ledgers {
			b.ledgers[l] = l.beginBackup()
		}
	}
	b.Process = source.Command(nil, "backup", b.path)
	go func() {
		defer close(b.finished)
		<-b.Exited
		b.maxRecordSteps = r.records.answeredSteps.Load()
		for l := range b.ledgers {
			l.endBackup()
		}
	}()
	return b
}

// beginBackup returns a copy of l, to which the messages that are sent before endBackup are added as unconfirmed.
func (l *oracle) beginBackup() *oracle {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backup = &oracle{queues: l.queues, ordered: l.ordered, marksRedelivery: l.marksRedelivery, states: map[id]*messageState{}, newest: map[publisherStream]uint32{}}
	for i, state := range l.states {
		l.backup.states[i] = new(*state)
	}
	return l.backup
}

// endBackup allows the backup to lack what was consumed while it ran.
func (l *oracle) endBackup() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, state := range l.backup.states {
		if current := l.states[i]; current != nil {
			state.acking, state.transaction = current.acking, current.transaction
		} else {
			state.acking = true
		}
	}
	l.backup = nil
}

// verifyBackup restores and verifies the backup if it exited with status 0. The workers must have ended.
func (r *fixture) verifyBackup(b *backupRun) (succeeded bool) {
	r.t.Helper()
	testutil.Receive(r.t, b.finished)
	if b.Wait() != 0 {
		return false
	}
	r.findBackupViolations(b, nil)
	return true
}

// findBackupViolations restores the file, which may lack only the messages in reported.
func (r *fixture) findBackupViolations(b *backupRun, reported lossCounts) {
	r.t.Helper()
	restored := r.restoreBackup(b)
	c := connect(restored.Broker)
	requireNoViolations(r.t, "the restored backup", slices.Concat(restored.findMessageViolations(c, reported), b.findRecordViolations(c)))
	restored.Kill()
	require.NoError(r.t, os.RemoveAll(filepath.Dir(b.path)))
}

// restoreBackup serves the backup, with a copy of the flows that uses its oracle.
func (r *fixture) restoreBackup(b *backupRun) *fixture {
	r.t.Helper()
	data := filepath.Join(filepath.Dir(b.path), "data")
	restore := broker.Run(r.t, nil, nil, "restore", b.path, "--data", data)
	require.Equal(r.t, b.Wait(), restore.Wait(), "the exit status of restore, which repeats that of backup")
	restored := &fixture{Broker: broker.StartOn(r.t, data), t: r.t, random: r.random}
	for _, original := range r.flows {
		f := new(*original)
		f.ledgers = nil
		for _, l := range original.ledgers {
			f.ledgers = append(f.ledgers, b.ledgers[l])
		}
		for i := range f.publishers {
			f.publishers[i].flow = f
		}
		restored.flows = append(restored.flows, f)
	}
	return restored
}

func (b *backupRun) findRecordViolations(c *client) (violations []string) {
	var queues []struct{ Name string }
	require.NoError(b.T, c.call("GET", "/v1/queues", nil, &queues))
	for _, queue := range queues {
		var number int64
		if _, err := fmt.Sscanf(queue.Name, churnPrefix+"%d", &number); err == nil && number < b.deletedChurnCount {
			violations = append(violations, "deleted before the backup, yet in it: "+queue.Name)
		}
	}
	return append(violations, verifyRecords(b.T, c, b.minRecordSteps, b.maxRecordSteps)...)
}

// killInBackup completes one backup under load, and kills the broker during or just after a second one.
func killInBackup(r *fixture) (hit bool) {
	life := r.startWorkload()
	require.NoError(r.t, life.runWorker(r.records.declareRecords(2*recordWindow)))
	life.start("records", r.records.declareRecords(2*recordWindow))
	started := time.Now()
	first := r.startBackup(r.Broker)
	testutil.Receive(r.t, first.finished)
	first.RequireSuccess()
	duration := time.Since(started)

	life.allowConfirms(2000)
	second := r.startBackup(r.Broker)
	r.sleepRandomly(duration)
	life.kill()
	r.verifyBackup(first)
	return !r.verifyBackup(second)
}

func runBackupRound(t *testing.T, _ int) (outcome string) {
	r := newFixture(broker.Start(t))
	hit := killInBackup(r)
	r.verify()
	if hit {
		return "killed during the second backup"
	}
	return "killed after the second backup"
}

// runStalledBackupRound deletes records while a backup's client reads nothing, and then kills the broker. What that
// backup has pinned must not bring them back, even after a compaction has dropped their tombstones.
func runStalledBackupRound(t *testing.T, _ int) (outcome string) {
	r := newFixture(broker.Start(t))
	ch := connect(r.Broker).channel(t)
	ch.declare(t, "unread", nil)
	ch.fill(t, "unread", 80, bulkSize) // more than the sockets buffer
	life := r.startWorkload()
	require.NoError(t, life.runWorker(r.records.declareRecords(recordWindow+r.random.IntN(recordWindow))))
	response, err := http.Get(r.URL("http") + "/api/backup")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode, "the backup's status")
	require.NoError(t, life.runWorker(r.records.declareRecords(recordsPerCompaction/2+r.random.IntN(recordsPerCompaction))))
	life.kill()

	r.verify()
	life = r.startWorkload()
	require.NoError(t, life.runWorker(r.records.declareRecords(recordsPerCompaction)))
	life.kill()
	r.verify()
	return "killed"
}
