package manage

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
)

type userCommand struct {
	Add      addUserCommand    `cmd:"" help:"Create a user. The password is asked for, or read from standard input."`
	Password passwordCommand   `cmd:"" help:"Change a user's password. It is asked for, or read from standard input."`
	Tags     tagsCommand       `cmd:"" help:"Replace a user's tags."`
	Grant    grantCommand      `cmd:"" help:"Set what a user may do in a virtual host."`
	Revoke   revokeCommand     `cmd:"" help:"Shut a user out of a virtual host."`
	Delete   deleteUserCommand `cmd:"" help:"Delete a user, and close its connections."`
	List     listKindCommand   `cmd:"" kind:"users" help:"List the users."`
}

func (*userCommand) Help() string {
	return `Examples:

  sett user add app
  sett user add prometheus --tags monitoring < password.txt
  sett user grant app --vhost shop --configure '^$' --write '^events$' --read '^orders$'`
}

type userFlags struct {
	Name string `arg:"" help:"The user's name."`
	cli.Connection
}

func (u *userFlags) resource() resource {
	return resource{"user", u.Name, remote.JoinPath("/api/users", u.Name)}
}

// checkExists returns an error if the user does not exist. Without it, a PUT with a mistyped name would create a
// user.
func (u *userFlags) checkExists(ctx context.Context) error {
	return u.Broker.Get(ctx, u.resource().path, nil)
}

type addUserCommand struct {
	userFlags
	Tags       []string `placeholder:"TAG" help:"Any of administrator, monitoring, policymaker, management and impersonator."`
	NoPassword bool     `help:"Let the user log in only with tokens."`
}

func (c *addUserCommand) Run(ctx context.Context) error {
	err := c.checkExists(ctx)
	if err == nil {
		return fmt.Errorf("user '%s' exists already; see sett user password and sett user tags", c.Name)
	} else if remote.ErrorStatus(err) != http.StatusNotFound {
		return err
	}
	settings := cli.Object{"tags": append([]string{}, c.Tags...)}
	if c.NoPassword {
		settings["password_hash"] = ""
	} else if settings["password"], err = terminal.ReadNewPassword(c.Name); err != nil {
		return err
	}
	return c.resource().put(ctx, &c.Connection, settings, "changed")
}

type passwordCommand struct{ userFlags }

func (c *passwordCommand) Run(ctx context.Context) error {
	if err := c.checkExists(ctx); err != nil {
		return err
	}
	password, err := terminal.ReadNewPassword(c.Name)
	if err != nil {
		return err
	}
	return c.resource().put(ctx, &c.Connection, cli.Object{"password": password}, "changed")
}

type tagsCommand struct {
	userFlags
	Tags []string `arg:"" optional:"" help:"All of the tags that it is to have."`
}

func (c *tagsCommand) Run(ctx context.Context) error {
	if err := c.checkExists(ctx); err != nil {
		return err
	}
	tags := strings.Join(c.Tags, ",") // the API splits at commas, so both "a b" and "a,b" work
	return c.resource().put(ctx, &c.Connection, cli.Object{"tags": tags}, "changed")
}

type deleteUserCommand struct{ userFlags }

func (c *deleteUserCommand) Run(ctx context.Context) error {
	return c.resource().delete(ctx, &c.Connection)
}

type permissionFlags struct {
	User string `arg:"" help:"The user's name."`
	cli.Scope
}

func (p *permissionFlags) resource() resource {
	return resource{"permission of user", p.User, remote.JoinPath("/api/permissions", p.VHost, p.User)}
}

type grantCommand struct {
	permissionFlags
	Configure *string `placeholder:"REGEXP" help:"Queues and exchanges that it may declare and delete."`
	Write     *string `placeholder:"REGEXP" help:"Exchanges that it may publish to, and queues that it may bind."`
	Read      *string `placeholder:"REGEXP" help:"Queues that it may consume from, and exchanges that it may bind."`
}

func (*grantCommand) Help() string {
	return `With none of the three patterns the user may do everything. With any, it may do nothing else. Examples:

  sett user grant app --vhost shop
  sett user grant worker --read '^jobs$'`
}

func (c *grantCommand) Run(ctx context.Context) error {
	defaultPattern := new("^$")
	if cmp.Or(c.Configure, c.Write, c.Read) == nil {
		defaultPattern = new(".*")
	}
	permissions := cli.Object{"configure": cmp.Or(c.Configure, defaultPattern), "write": cmp.Or(c.Write, defaultPattern), "read": cmp.Or(c.Read, defaultPattern)}
	return c.resource().put(ctx, &c.Connection, permissions, "replaced")
}

type revokeCommand struct{ permissionFlags }

func (c *revokeCommand) Run(ctx context.Context) error {
	return c.resource().delete(ctx, &c.Connection)
}
