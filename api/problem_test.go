package api

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster/clusterinfo"
	"github.com/settmq/sett/core/errcode"
)

func TestBatchProblemIdentifiesInvalidMessage(t *testing.T) {
	f := start(t).withQueue("jobs", nil)
	const valid = `{"routing_key":"jobs"}`
	for object, expected := range map[string]string{
		`{"payload":"x"}`:              `unknown field "payload"`,
		`{"priority":"1"}`:             `field "priority" must be a number`,
		`{"routing_key":7}`:            `field "routing_key": it must be a string`,
		`{"encoding":"text","body":1}`: `"body" must be a string when "encoding" is text`,
	} {
		for index, batch := range []string{formatBatch(object, valid), formatBatch(valid, object)} {
			p := f.do("POST /v1/publish", batch).assertProblem(400, "invalid_request", "messages.")
			require.Equal(t, "invalid_message", p.Subcode)
			require.Equal(t, &index, p.MessageIndex)
			require.Equal(t, expected, p.MessageDetail)
		}
	}
	require.NotContains(t, f.do("POST /v1/publish", `{"other":1}`).assertStatus(400).body, "subcode")
}

// A stubCluster fails RemoveMember with the error for the address.
type stubCluster struct {
	Cluster
	removeErrors map[string]error
}

func (stubCluster) Status() clusterinfo.Status          { return clusterinfo.Status{} }
func (c stubCluster) RemoveMember(address string) error { return c.removeErrors[address] }

type memberIsLeaderError struct{ error }

func (e memberIsLeaderError) Unwrap() error { return e.error }
func (memberIsLeaderError) Subcode() string { return "member_is_leader" }

func TestManagementErrorCarriesSubcode(t *testing.T) {
	conflict := errcode.Errorf(errcode.Conflict, "rejected")
	cluster := stubCluster{removeErrors: map[string]error{"a": memberIsLeaderError{conflict}, "b": conflict}}
	f := start(t, func(c *Config) { c.Cluster = cluster })
	require.JSONEq(t, `{"error":"bad_request","reason":"rejected","subcode":"member_is_leader"}`, f.do("DELETE /api/cluster/members/a", "").assertStatus(400).body)
	require.JSONEq(t, `{"error":"bad_request","reason":"rejected"}`, f.do("DELETE /api/cluster/members/b", "").assertStatus(400).body)
}
