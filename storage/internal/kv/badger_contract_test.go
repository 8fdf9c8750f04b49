package kv

import (
	"bytes"
	"encoding/binary"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/stretchr/testify/require"
)

// These tests pin what the guards assume of Badger beyond its API. If an upgrade fails one, read the
// new source before changing the expected value.

// listBadgerCalls returns the calls in each function of Badger, in source order, as text.
func listBadgerCalls(t *testing.T) map[string][]string {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/dgraph-io/badger/v4").Output()
	require.NoError(t, err)
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "*.go"))
	require.NoError(t, err)
	calls := map[string][]string{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok {
				continue
			}
			name := filepath.Base(path) + ":" + function.Name.Name
			for node := range ast.Preorder(function) {
				if call, ok := node.(*ast.CallExpr); ok {
					calls[name] = append(calls[name], types.ExprString(call))
				}
			}
		}
	}
	return calls
}

func TestBadgerLogsWhereTheGuardsExpect(t *testing.T) {
	logCall := func(method, format, arguments string) string {
		return "." + method + "(" + strconv.Quote(format) + arguments
	}
	calls := listBadgerCalls(t)
	for function, expectedOrder := range map[string][]string{
		"iterator.go:yieldItemValue": {
			"db.vlog.Read(", logCall("Errorf", logUnreadableValue, " + "), logCall("Errorf", logUnreadableVersion, ", "),
		},
		"value.go:Read":           {logCall("Errorf", logInvalidRead, ", vp)")},
		"value.go:write":          {"curlf.Sync()", logCall("Errorf", logValueSyncFailed, ", err)")},
		"value.go:rewrite":        {logCall("Infof", logRewriteStarted, ", f.fid)"), "db.MaxVersion()", "vlog.iteratorCount()", "vlog.deleteLogFile(f)"},
		"value.go:Close":          {logCall("Debugf", logCompactionsStopped, ")"), "lf.lock.Lock()"},
		"memtable.go:newMemTable": {logCall("Errorf", logMemtableNotCreated, ", ")},
		"db.go:Open":              {logCall("Errorf", logOpenFailed, ", err)"), "db.cleanup()"},
		"db.go:writeRequests": {
			"db.vlog.write(reqs)", logCall("Debugf", logValuesWritten, ")"), "db.writeToLSM(b)", logCall("Debugf", logPointersWritten, ")"),
		},
		"db.go:ensureRoomForWrite": {logCall("Debugf", logFlushStarted, ", ")},
		"db.go:flushMemtable":      {"db.handleMemTableFlush(", logCall("Errorf", logFlushFailed, ", err)"), "mt.DecrRef()"},
		"db.go:close": {
			logCall("Debugf", logCloseStarted, ")"), "db.isClosed.Store(1)", "db.stopMemoryFlush()", "db.stopCompactions()", "db.vlog.Close()", "db.lc.close()",
		},
		"levels.go:subcompact": {
			logCall("Debugf", logCompactionOutput, ", cd.compactorId, numKeys, numSkips, "), "addKeys(builder)", "table.CreateTable(",
			logCall("Debugf", logCompactionInputEnd, ", "),
		},
		"levels.go:runCompactDef": {errorCompactionRefused, "s.compactBuildTables(", "manifest.addChanges(", ".replaceTables(", ".deleteTables("},
		"levels.go:doCompact": {
			"s.runCompactDef(", logCall("Warningf", logCompactionFailed, ", id, err, "), logCall("Debugf", logCompactionDone, ", id, "),
		},
	} {
		rest := calls[function]
		for _, expected := range expectedOrder {
			index := slices.IndexFunc(rest, func(call string) bool { return strings.Contains(call, expected) })
			if index < 0 {
				t.Errorf("%s has no call %s in the expected order", function, expected)
				break
			}
			rest = rest[index+1:]
		}
	}
}

func TestBadgerTableAndManifestFormats(t *testing.T) {
	db := openTestDB(t)
	db.flushUntilCompactable()
	expected := tableLevels{}
	for _, info := range db.badger.Tables() {
		expected[info.ID] = info.Level
		table, err := os.ReadFile(db.dir.tablePath(info.ID))
		require.NoError(t, err)
		require.NoError(t, verifyTable(table))
		index, err := parseTableIndex(table)
		require.NoError(t, err)
		firstKey, _ := index.getBlock(0)
		require.Equal(t, y.ParseKey(info.Left), firstKey, "first key")
		require.Equal(t, info.MaxVersion, index.MaxVersion(), "newest version")
		require.True(t, y.Filter(index.BloomFilterBytes()).MayContain(y.Hash(firstKey)), "the filter has the first key")
	}
	tables, err := db.dir.verifyManifest(db.log)
	require.NoError(t, err)
	require.Equal(t, expected, tables, "tables in Badger's MANIFEST")

	require.NoError(t, db.Close())
	expected, err = db.dir.verifyManifest(db.log)
	require.NoError(t, err)
	require.NoError(t, db.dir.replaceManifest(expected, db.log))
	file, err := os.Open(db.dir.manifestPath())
	require.NoError(t, err)
	defer file.Close()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badger.Options{})
	require.NoError(t, err)
	require.Equal(t, len(expected), len(manifest.Tables), "number of tables in our MANIFEST")
	for id, level := range expected {
		require.Equal(t, badger.TableManifest{Level: uint8(level)}, manifest.Tables[id], "table in our MANIFEST")
	}
}

func TestBadgerLogFormats(t *testing.T) {
	db, written := openTestDB(t), newValue(1, 10_000)
	versionAtOpen := db.writer.CommittedVersion
	db.commit(pageKey(), written)

	valueLog, err := os.ReadFile(db.dir.valueLogPath(1))
	require.NoError(t, err)
	require.Equal(t, 2*ValueLogSize, len(valueLog), "size of the open value log")
	require.Equal(t, make([]byte, logKeyIDLength), valueLog[:logKeyIDLength], "key id")
	value, intact := parseIntactLogEntry(valueLog[logHeaderLength:])
	require.True(t, intact && bytes.Contains(value.bytes, written), "the first value is intact")
	require.Equal(t, y.KeyWithTs(pageKey(), db.writer.CommittedVersion), value.key, "key")
	offset, found := findNextValue(valueLog[logHeaderLength-3:])
	require.True(t, found && offset == 3, "the search finds it")
	require.Equal(t, valueLogScan{end: logHeaderLength + len(value.bytes)}, scanLogEntries(valueLog, nil), "value log")

	memtable, err := os.ReadFile(db.dir.memtablePath(1))
	require.NoError(t, err)
	first, _ := parseLogEntry(memtable[logHeaderLength:])
	require.Equal(t, byte(flagInTransaction), first.flags, "flags of a key in a transaction")
	scanned := scanMemtableLog(memtable)
	require.Equal(t, memtableScan{end: scanned.end, firstVersion: versionAtOpen, lastVersion: db.writer.CommittedVersion, hasContent: true, endsCleanly: true}, scanned, "memtable log")
	require.Equal(t, 2, countTransactionEnds(memtable), "transactions")
}

func TestBadgerDiscardAndKeyRegistryFormats(t *testing.T) {
	db := openTestDB(t)
	db.commit(pageKey(), newValue(1, 10_000))
	db.commit(pageKey(), nil)
	require.NoError(t, db.Flatten(nil))
	state, err := scanValueLog(db.dir.valueLogPath(1), nil)
	require.NoError(t, err)
	table, err := os.ReadFile(db.dir.Join(discardFile))
	require.NoError(t, err)
	expectedRow := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, 1), uint64(state.end-logHeaderLength))
	require.Equal(t, append(expectedRow, make([]byte, discardRowLength)...), table[:2*discardRowLength], "first rows")

	var logs bytes.Buffer
	require.NoError(t, db.dir.repairKeyRegistry(slog.New(slog.NewTextHandler(&logs, nil))))
	require.Equal(t, "", logs.String(), "log for an intact KEYREGISTRY")
}
