package manage

import (
	"context"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
)

type policyCommand struct {
	Set    setPolicyCommand    `cmd:"" help:"Create or replace a policy."`
	Delete deletePolicyCommand `cmd:"" help:"Delete a policy."`
	List   listKindCommand     `cmd:"" kind:"policies" help:"List the policies."`
}

func (*policyCommand) Help() string { return new(setPolicyCommand).Help() }

type policyFlags struct {
	Name string `arg:"" help:"The policy's name."`
	cli.Scope
}

func (p *policyFlags) resource() resource {
	return resource{"policy", p.Name, remote.JoinPath("/api/policies", p.VHost, p.Name)}
}

type setPolicyCommand struct {
	policyFlags
	Pattern    string   `arg:"" help:"A regular expression for the names that it applies to."`
	Definition []string `arg:"" name:"key=value" help:"What it sets: queue arguments without their x-."`
	ApplyTo    string   `default:"all" placeholder:"KIND" help:"queues, classic_queues, quorum_queues, exchanges or all (default ${default})."`
	Priority   int64    `placeholder:"N" help:"Of the policies that match, only the highest applies."`
}

func (*setPolicyCommand) Help() string {
	return `Examples:

  sett policy set cap '^jobs\.' max-length=100000 overflow=reject-publish
  sett policy set retry '^mail$' delayed-retry-type=all delayed-retry-min=1000 delayed-retry-max=60000`
}

func (c *setPolicyCommand) Run(ctx context.Context) error {
	var definition cli.Table
	for _, pair := range c.Definition {
		if err := definition.Add(pair); err != nil {
			return err
		}
	}
	settings := cli.Object{"pattern": c.Pattern, "definition": definition, "apply-to": c.ApplyTo, "priority": c.Priority}
	return c.resource().put(ctx, &c.Connection, settings, "replaced")
}

type deletePolicyCommand struct{ policyFlags }

func (c *deletePolicyCommand) Run(ctx context.Context) error {
	return c.resource().delete(ctx, &c.Connection)
}
