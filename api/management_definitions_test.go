package api

import (
	_ "embed"
	"fmt"
	"mime/multipart"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/settmq/sett/core"
)

// rabbitMQExport is a definitions file as RabbitMQ exports it. The password of its user is "stamp".
//
//go:embed testdata/definitions.json
var rabbitMQExport string

const rabbitMQExportCounts = `{"users":1,"vhosts":1,"permissions":1,"policies":1,"exchanges":1,"queues":2,"bindings":3}`

func TestImportWorksAndSurvivesARestart(t *testing.T) {
	f := start(t)
	f.do("POST /api/definitions?dry_run=true", rabbitMQExport).assertStatus(200, rabbitMQExportCounts)
	f.do("POST /api/definitions?dryrun=true", rabbitMQExport).assertStatus(400, "dryrun")
	f.do("GET /api/vhosts/depot", "").assertStatus(404)
	f.do("POST /api/definitions", rabbitMQExport).assertStatus(204)
	f.do("POST /api/definitions?report=true", rabbitMQExport).assertStatus(200, rabbitMQExportCounts)

	f = f.restart()
	clerk := f.asUser("clerk", "stamp")
	clerk.do("POST /v1/exchanges/scans/messages?vhost=depot&routing_key=in.box", "1").assertStatus(201, `"routed":2`)
	clerk.do("GET /api/queues/depot?columns=name,policy,type", "").
		assertStatus(200, `[{"name":"audit","policy":null,"type":"quorum"},{"name":"parcels.größe","policy":"cap","type":"classic"}]`)
	f.do("GET /api/permissions/depot/guest", "").assertStatus(200)
}

func TestImportNeverCreatesGuest(t *testing.T) {
	f := startEngine(t, t.TempDir(), core.Config{AdminUser: "root", AdminPassword: "root"}).asUser("root", "root")
	f.do("POST /api/definitions?report=true", `{"users": [{"name": "guest", "password": "guest", "tags": "administrator"}],
		"permissions": [{"user": "guest", "vhost": "/", "configure": "", "write": "", "read": ""}]}`).assertStatus(200, `"users":0`, "there is no guest")
	f.do("GET /api/users/guest", "").assertStatus(404)
}

func TestExportImportsAsTheSame(t *testing.T) {
	f, other := start(t), start(t)
	f.do("POST /api/definitions", rabbitMQExport).assertStatus(204)
	f.do("PUT /api/users/own", `{"password": "own", "tags": "management"}`).assertStatus(201)
	f.do("PUT /v1/queues/odd", `{"arguments": {"raw": {"$bytes": "/w=="}, "big": 9007199254740993}}`).assertStatus(201)
	_, err := f.amqpChannel().QueueDeclare("private", false, false, true, false, nil)
	require.NoError(t, err)
	other.do("POST /api/definitions", f.do("GET /api/definitions", "").assertStatus(200).body).assertStatus(204)
	other.asUser("own", "own").do("GET /api/whoami", "").assertStatus(200)
	for _, vhost := range []string{"%2F", "depot"} {
		other.do("GET /api/definitions/"+vhost, "").assertStatus(200, f.do("GET /api/definitions/"+vhost, "").assertStatus(200).body)
	}

	single := f.do("GET /api/definitions/depot", "").body
	f.do("POST /api/definitions/copy", single).assertStatus(404, "copy")
	f.do("PUT /api/vhosts/copy", "").assertStatus(201)
	f.do("POST /api/definitions/copy", rabbitMQExport).assertStatus(400, "belong to a whole broker")
	f.do("POST /api/definitions/copy", single).assertStatus(204)
	f.do("POST /v1/exchanges/scans/messages?vhost=copy&routing_key=in.box", "1").assertStatus(201, `"routed":2`)
}

func TestImportListsAllProblemsAndChangesNothing(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	const file = `{
		"users": [{"name": "odd", "password_hash": "AAAA", "hashing_algorithm": "bcrypt"}],
		"vhosts": [{"name": "new", "limits": {"max-queues": 1}, "metadata": {"protected_from_deletion": true}}],
		"permissions": [{"user": "guest", "vhost": "/", "configure": "(?<=a)", "write": "", "read": ""}],
		"topic_permissions": [{"user": "guest", "vhost": "/", "exchange": "amq.topic"}],
		"parameters": [{"component": "shovel", "vhost": "/", "name": "mover"}],
		"policies": [{"vhost": "/", "name": "ha", "pattern": "", "definition": {"ha-mode": "all", "max-length": 5}}],
		"exchanges": [{"vhost": "/", "name": "dice", "type": "x-recent-history"}],
		"queues": [{"vhost": "/", "name": "fine"}, {"vhost": "/", "name": "log", "arguments": {"x-queue-type": "stream"}},
			{"vhost": "/", "name": "jobs", "durable": false}, {"vhost": "gone", "name": "q"}, {"name": "homeless"}],
		"bindings": [{"vhost": "/", "source": "dice", "destination": "fine"}],
		"bindigs": [{}]
	}`
	causes := []string{
		"bcrypt", "limits of vhost 'new'", "protected_from_deletion", "RE2", "topic permission", "shovel parameter 'mover'", "ha-mode",
		"x-recent-history", "streams", "inequivalent arg 'durable'", "vhost 'gone'", "homeless", "binding from exchange 'dice'", "bindigs",
	}
	before := f.do("GET /api/definitions", "").body
	var rejection struct {
		Error    string   `json:"error"`
		Reason   string   `json:"reason"`
		Problems []string `json:"problems"`
	}
	if f.do("POST /api/definitions", file).assertStatus(400, causes...).decode(&rejection); len(rejection.Problems) != len(causes) {
		t.Errorf("got %q", rejection.Problems)
	}
	f.do("POST /api/definitions?dry_run=true&skip_unsupported=true", file).assertStatus(200, causes...)
	f.do("GET /api/definitions", "").assertStatus(200, before)

	f.do("POST /api/definitions?skip_unsupported=true", file).assertStatus(200, causes...)
	f.do("GET /api/queues/%2F/fine", "").assertStatus(200, `"effective_policy_definition":{"max-length":5}`)
}

func TestImportAcceptsFileEncodings(t *testing.T) {
	f := start(t)
	const line = "POST /api/definitions?report=true"
	files := []string{"\ufeff" + rabbitMQExport, strings.ReplaceAll(rabbitMQExport, "\n", " \r\n")}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(rabbitMQExport)
		require.NoError(t, err)
		files = append(files, wide)
	}
	var upload strings.Builder
	form := multipart.NewWriter(&upload)
	require.NoError(t, form.WriteField("file", rabbitMQExport))
	require.NoError(t, form.Close())
	f.do(line, upload.String(), "Content-Type", form.FormDataContentType()).assertStatus(200, rabbitMQExportCounts)
	for _, file := range files {
		f.do(line, file).assertStatus(200, rabbitMQExportCounts)
	}
	f.do("GET /api/queues/depot?page=1", "").assertStatus(200, `"total_count":2`)

	for file, cause := range map[string]string{
		rabbitMQExport[:len(rabbitMQExport)/2]: "not valid JSON", "": "not valid JSON", "{}": "not a definitions file", "[]": "must be an object",
		strings.ReplaceAll(rabbitMQExport, "ö", "\xf6"): "UTF-8", `{"queues": [{"durable": 1}]}`: "queues.0.durable",
	} {
		f.do(line, file).assertStatus(400, cause)
	}
}

func TestImportBatchesCommits(t *testing.T) {
	f := start(t)
	const each = 200
	list := func(format string) string {
		items := make([]string, each)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	before := f.broker.CommitLatencies().Count
	f.do("POST /api/definitions", `{"vhosts": `+list(`{"name": "v%d"}`)+`, "users": `+list(`{"name": "u%d"}`)+
		`, "policies": `+list(`{"vhost": "v%d", "name": "p", "pattern": "", "definition": {"expires": 9000000}}`)+
		`, "queues": `+list(`{"vhost": "v%d", "name": "q"}`)+
		`, "bindings": `+list(`{"vhost": "v%d", "source": "amq.topic", "destination": "q"}`)+`}`).assertStatus(204)
	if commits := f.broker.CommitLatencies().Count - before; commits > 5 {
		t.Errorf("the import took %d commits", commits)
	}
	f.restart().do("GET /api/bindings?page=1&name=amq.topic", "").assertStatus(200, fmt.Sprintf(`"filtered_count":%d`, each))
}

func TestImportSyntaxErrorReportsOffset(t *testing.T) {
	start(t).do("POST /api/definitions", `{"queues": [{"name": "a"}, {"name": "b", "durable": True}]}`).assertStatus(400, "queues.1.durable")
}
