// Package manage implements the commands that list and change a broker's topology, accounts and cluster members
// over HTTP. Start with Commands; each subcommand has a file.
package manage

import (
	"context"

	"github.com/settmq/sett/cmd/sett/internal/cli"
)

// Commands is the kong grammar of this package's subcommands.
type Commands struct {
	List    listCommand    `cmd:"" group:"Topology" help:"List queues, exchanges, bindings, connections and more."`
	Declare declareCommand `cmd:"" group:"Topology" help:"Create a queue or an exchange."`
	Bind    bindCommand    `cmd:"" group:"Topology" help:"Route an exchange's messages to a queue or another exchange."`
	Unbind  unbindCommand  `cmd:"" group:"Topology" help:"Remove a binding."`
	Delete  deleteCommand  `cmd:"" group:"Topology" help:"Delete a queue or an exchange, or close a connection."`
	Policy  policyCommand  `cmd:"" group:"Topology" help:"Set limits, dead-lettering and retry on queues by name."`

	User  userCommand  `cmd:"" group:"Access" help:"Manage users and their permissions."`
	VHost vhostCommand `cmd:"" group:"Access" name:"vhost" help:"Manage virtual hosts."`
	Token tokenCommand `cmd:"" group:"Access" help:"Manage bearer tokens."`

	Cluster clusterCommand `cmd:"" group:"Broker" help:"See and change the nodes of a cluster."`

	// Aliases for compatibility with rabbitmqctl.
	ListQueues      listKindCommand `cmd:"" hidden:"" name:"list_queues" kind:"queues"`
	ListExchanges   listKindCommand `cmd:"" hidden:"" name:"list_exchanges" kind:"exchanges"`
	ListBindings    listKindCommand `cmd:"" hidden:"" name:"list_bindings" kind:"bindings"`
	ListConnections listKindCommand `cmd:"" hidden:"" name:"list_connections" kind:"connections"`
	ListChannels    listKindCommand `cmd:"" hidden:"" name:"list_channels" kind:"channels"`
	ListConsumers   listKindCommand `cmd:"" hidden:"" name:"list_consumers" kind:"consumers"`
	ListUsers       listKindCommand `cmd:"" hidden:"" name:"list_users" kind:"users"`
	ListPermissions listKindCommand `cmd:"" hidden:"" name:"list_permissions" kind:"permissions"`
	ListVHosts      listKindCommand `cmd:"" hidden:"" name:"list_vhosts" kind:"vhosts"`
	ListPolicies    listKindCommand `cmd:"" hidden:"" name:"list_policies" kind:"policies"`
}

// A resource is a named object of the HTTP API. path is its request target.
type resource struct{ kind, name, path string }

// put creates or updates the resource. It reports "created" or, if the resource existed, resultIfExists.
func (r resource) put(ctx context.Context, c *cli.Connection, settings cli.Object, resultIfExists string) error {
	created, err := c.Broker.Put(ctx, r.path, settings)
	if err != nil {
		return err
	}
	if created {
		return r.printResult(c, "created")
	}
	return r.printResult(c, resultIfExists)
}

func (r resource) delete(ctx context.Context, c *cli.Connection) error {
	if err := c.Broker.Delete(ctx, r.path); err != nil {
		return err
	}
	return r.printResult(c, "deleted")
}

func (r resource) printResult(c *cli.Connection, result string) error {
	return c.Report(cli.Object{"kind": r.kind, "name": r.name, "result": result}, "%s '%s' %s", r.kind, r.name, result)
}
