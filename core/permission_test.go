package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/spec"
)

func TestChangedPermissionReachesOpenClients(t *testing.T) {
	r := newFixture(t)
	r.declare("jobs", nil)
	identity, err := r.broker.Users().Login(t.Context(), access.Guest, access.Guest, true)
	require.NoError(t, err)
	c, err := r.broker.Connect(identity, core.DefaultVHost)
	require.NoError(t, err)
	stream, err := c.Subscribe("jobs", core.LeaseOptions{Max: 1, Lease: time.Minute})
	require.NoError(t, err)
	d := r.newRequest("jobs", persistent(), nil)
	require.NoError(t, send(c, d, nil)) // the client now remembers the route, and the stream has the message
	c.Flush()

	require.NoError(t, r.broker.ChangeUsers(func(users *access.Directory) error {
		_, err := users.SetPermission(access.Permission{User: access.Guest, VHost: core.DefaultVHost, Configure: "^$", Write: "^$", Read: "^$"})
		return err
	}))
	require.Equal(t, errcode.Forbidden, errcode.Of(send(c, d, nil)), "publishing")
	_, err = stream.Next(t.Context(), time.Minute)
	require.Equal(t, errcode.Forbidden, errcode.Of(err), "streaming")
	stream.Close()
	require.False(t, r.getMessage("jobs")[0].Redelivered(), "the message that was not taken is redelivered")
}

func TestDeletedVHostLeavesNothingOnDisk(t *testing.T) {
	r := newFixture(t)
	before, err := r.store.Recover()
	require.NoError(t, err)
	_, err = r.broker.PutVHost(spec.VHost{Name: "other"})
	require.NoError(t, err)
	r.Client, err = r.broker.NewAdminClient("other")
	require.NoError(t, err)
	r.declare("jobs", nil)
	r.bindToFanout("jobs")
	_, err = r.VHost().PutPolicy(spec.Policy{Name: "long", Pattern: "jobs", Definition: map[string]any{"max-length": 1000}})
	require.NoError(t, err)
	r.fill("jobs", 10, persistent())
	r.fillDelayed("jobs", 10, persistent(), time.Hour)
	unacked := r.getMessage("jobs")

	require.NoError(t, r.broker.DeleteVHost("other"))
	r.Settle(unacked, core.Nacked)
	_, err = r.DeclareQueue(spec.Queue{Name: "late", Durable: true})
	require.Equal(t, errcode.NotFound, errcode.Of(err), "declaring")
	after, err := r.store.Recover()
	require.NoError(t, err)
	require.Equal(t, before, after, "inventory")
}
