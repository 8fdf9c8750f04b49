package api

import (
	"fmt"
	"strings"
	"testing"
)

const classicAndQuorum = `"queues": [{"vhost": "/", "name": "classic"}, {"vhost": "/", "name": "quorum", "type": "quorum"}]`

const catchAllPolicy = `{"vhost": "/", "name": "all", "pattern": "", "priority": -1, "definition": {"message-ttl": 1}}`

func formatPolicy(name, pattern, applyTo, definition string) string {
	return fmt.Sprintf(`{"vhost": "/", "name": %q, "pattern": %q, "apply-to": %q, "definition": %s}`, name, pattern, applyTo, definition)
}

func formatRabbitMQFile(queues string, policies ...string) string {
	return `{"rabbit_version": "4.2.5", "rabbitmq_version": "4.2.5", ` + queues + `, "policies": [` + strings.Join(policies, ",") + `]}`
}

// assertPolicies checks the policy of each queue in the default virtual host, in the order of their names.
func (f *fixture) assertPolicies(expected ...string) {
	f.t.Helper()
	var queues []struct {
		Policy string `json:"policy"`
	}
	f.do("GET /api/queues/%2F", "").assertStatus(200).decode(&queues)
	var actual []string
	for _, q := range queues {
		actual = append(actual, q.Policy)
	}
	if fmt.Sprintf("%q", actual) != fmt.Sprintf("%q", expected) {
		f.t.Errorf("policies of the queues: %q, expected %q", actual, expected)
	}
}

func TestImportMatchesPoliciesByQueueType(t *testing.T) {
	f := start(t)
	for _, c := range []struct{ definition, classic, quorum string }{
		{`{"queue-mode": "lazy", "message-ttl": 2000}`, "p", "all"},
		{`{"max-length": 5}`, "p", "p"},
		{`{"queue-mode": "lazy", "delivery-limit": 2}`, "all", "all"},
		{`{"ha-mode": "all"}`, "p", "all"},
		{`{"federation-upstream-set": "all"}`, "p", "p"},
		{`{"max-length": -1}`, "p", "p"},
		{`{"overflow": "reject-publish-dlx"}`, "p", "p (quorum_queues)"},
	} {
		file := formatRabbitMQFile(classicAndQuorum, catchAllPolicy, formatPolicy("p", ".", "all", c.definition))
		f.do("POST /api/definitions?skip_unsupported=true", file).assertStatus(200)
		f.assertPolicies(c.classic, c.quorum)
	}
	f.do("GET /api/queues/%2F/quorum", "").assertStatus(200, `{"overflow":"drop-head"}`)
}

func TestImportedPoliciesSurviveRestartAndExport(t *testing.T) {
	f, other := start(t), start(t)
	f.do("POST /api/definitions", formatRabbitMQFile(classicAndQuorum, catchAllPolicy,
		formatPolicy("p", ".", "all", `{"delivery-limit": 2, "alternate-exchange": "unrouted"}`))).assertStatus(204)
	f = f.restart()
	other.do("POST /api/definitions", f.do("GET /api/definitions", "").assertStatus(200).body).assertStatus(204)
	for _, broker := range []*fixture{f, other} {
		broker.assertPolicies("all", "p")
		broker.do("GET /api/exchanges/%2F/amq.topic", "").assertStatus(200, `"alternate_exchange":"unrouted"`)
	}
}

func TestImportKeepsSettPoliciesOnBothQueueTypes(t *testing.T) {
	f, other := start(t), start(t)
	policy := formatPolicy("p", ".", "queues", `{"delivery-limit": 2, "queue-mode": "lazy"}`)
	f.do("POST /api/definitions?report=true", `{`+classicAndQuorum+`, "policies": [`+policy+`]}`).assertStatus(200, "rabbit_version")
	f.assertPolicies("p", "p")
	other.do("POST /api/definitions?report=true", f.do("GET /api/definitions", "").body).assertStatus(200, `"notes":[]`)
	other.assertPolicies("p", "p")
}

func TestImportBreaksPriorityTiesInFileOrder(t *testing.T) {
	f := start(t)
	const limit = `{"max-length": 5}`
	f.do("POST /api/definitions", formatRabbitMQFile(classicAndQuorum,
		formatPolicy("c", "^classic", "all", limit), formatPolicy("b", ".", "all", limit), formatPolicy("a", ".", "all", limit),
		formatPolicy("unrelated", "^other", "all", limit),
		`{"vhost": "/", "name": "top", "pattern": "^quorum", "priority": 1, "definition": {"max-length": 1}}`)).assertStatus(204)
	f.assertPolicies("c", "top")
	f.withQueue("later", nil).assertPolicies("c", "b", "top")
	f.do("GET /api/policies/%2F/unrelated", "").assertStatus(200, `"priority":0`)
}

func TestImportNeverExposesALowerPolicy(t *testing.T) {
	f := start(t)
	for pattern, cause := range map[string]string{`(?<!tmp)$`: "RE2", `^.{7}$`: "größe", `^a{,2}`: "{,2}", `\v`: "meaning"} {
		file := formatRabbitMQFile(`"queues": [{"vhost": "/", "name": "größe"}]`, catchAllPolicy, formatPolicy("p", pattern, "all", `{"max-length": 5}`))
		f.do("POST /api/definitions", file).assertStatus(400, cause)
		f.do("POST /api/definitions?skip_unsupported=true", file).assertStatus(200, cause, "in place of the higher policy 'p'")
		f.assertPolicies("")
	}
}

func TestImportMergesOperatorPolicies(t *testing.T) {
	f := start(t)
	const operator = `"parameters": [
		{"vhost": "/", "component": "operator_policy", "name": "low", "value": {"pattern": "", "definition": {"max-length": 7, "expires": 900000}}},
		{"vhost": "/", "component": "operator_policy", "name": "high", "value": {"pattern": "", "priority": 1, "definition": {"delivery-limit": 3}}}], `
	policy := formatPolicy("p", "^classic", "queues", `{"max-length": 5, "expires": 1000000, "message-ttl": 1}`)
	file := formatRabbitMQFile(operator+classicAndQuorum, policy)
	f.do("POST /api/definitions", file).assertStatus(400, "operator policy 'low'", "declared later")
	f.do("POST /api/definitions?skip_unsupported=true", file).assertStatus(200)
	f.do("GET /api/queues/%2F/classic", "").assertStatus(200, `"expires":900000`, `"max-length":5`, `"message-ttl":1`)
	f.do("GET /api/queues/%2F/quorum", "").assertStatus(200, `"effective_policy_definition":{"delivery-limit":3}`)

	f.do("POST /api/definitions", formatRabbitMQFile(classicAndQuorum, policy)).assertStatus(204)
	f.assertPolicies("p", "")
}

func TestImportKeepsQueueTypeAndIgnoredArguments(t *testing.T) {
	f := start(t)
	file := formatRabbitMQFile(`"vhosts": [{"name": "/", "default_queue_type": "quorum"}], "queues": [
		{"vhost": "/", "name": "old", "arguments": {"x-delivery-limit": 1}},
		{"vhost": "/", "name": "quorum", "arguments": {"x-queue-type": "quorum", "x-overflow": "reject-publish-dlx"}}]`)
	f.do("POST /api/definitions", file).assertStatus(400, "argument 'x-delivery-limit' of queue 'old'", "argument 'x-overflow' of queue 'quorum'")
	f.do("POST /api/definitions?skip_unsupported=true", file).assertStatus(200)
	f.do("GET /api/queues/%2F?columns=arguments", "").
		assertStatus(200, `[{"arguments":{"x-queue-type":"classic"}},{"arguments":{"x-queue-type":"quorum"}}]`)
}

func TestImportChangesThePasswordOfGuest(t *testing.T) {
	f := start(t)
	for _, settings := range []string{`"tags": ""`, `"password_hash": ""`} {
		f.do("POST /api/definitions", `{"users": [{"name": "guest", `+settings+`}]}`).assertStatus(400, "last administrator")
	}
	f.do("POST /api/definitions", `{"users": [{"name": "guest", "password": "changed", "tags": "administrator"}]}`).assertStatus(204)
	f.asUser("guest", "changed").do("GET /api/users", "").assertStatus(200)
	f.asUser("guest", "guest").do("GET /api/users", "").assertStatus(401)
}

func TestImportTranslatesOldHashesAndLookaheadPermissions(t *testing.T) {
	f := start(t).withQueue("audit.log", nil).withQueue("auditor", nil)
	// The hash is the salt 01020304 and the MD5 digest of that salt and "stamp".
	f.do("POST /api/definitions?report=true", `{"users": [{"name": "old", "password_hash": "AQIDBEFd17sS8Tc2V2CBuHZ/8OY="}],
		"permissions": [{"user": "old", "vhost": "/", "configure": "", "write": "", "read": "^(?!audit\\.).*"}],
		"topic_permissions": [{"user": "old", "vhost": "/", "exchange": "amq.topic", "write": ".*", "read": ".*"}]}`).assertStatus(200, "every routing key")
	old := f.asUser("old", "stamp")
	old.do("DELETE /v1/queues/auditor/messages", "").assertStatus(200)
	old.do("DELETE /v1/queues/audit.log/messages", "").assertStatus(403)
}
