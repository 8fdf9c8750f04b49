package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/server"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/storage"
)

type resetPasswordCommand struct {
	User string `arg:"" help:"The user's name."`
	Data string `env:"SETT_DATA" default:"./sett-data" placeholder:"DIR" help:"Data directory (default ${default})."`

	Administrator bool `help:"Also make the user an administrator, and create it if need be."`
	cli.Output
}

func (*resetPasswordCommand) Help() string {
	return `Stop the broker first. The password is asked for, or read from standard input. Example:

  sudo -u sett sett reset-password admin --data /var/lib/sett`
}

func (c *resetPasswordCommand) Run() error {
	// Opening the store would initialize a new data directory at a mistyped path.
	if _, err := os.Stat(filepath.Join(c.Data, "FORMAT")); err != nil {
		return fmt.Errorf("%s is not a data directory that can be read: %w", c.Data, err)
	}
	if cluster.IsNode(c.Data) {
		return fmt.Errorf("%s is a cluster's, whose nodes must agree: make a single node of one with 'sett cluster recover', reset the password there, and start the others empty", c.Data)
	}
	if err := cli.CheckOwner(c.Data); err != nil {
		return err
	}
	engine, err := server.OpenLocalEngine(storage.Config{Dir: c.Data}, core.Config{})
	if err != nil {
		return err
	}
	if err := errors.Join(c.resetPassword(engine.Broker), engine.Close()); err != nil {
		return err
	}
	return c.Report(cli.Object{"kind": "user", "name": c.User, "result": "changed"}, "user '%s' changed", c.User)
}

func (c *resetPasswordCommand) resetPassword(broker *core.Broker) error {
	user, exists := broker.Users().User(c.User)
	if !exists && !c.Administrator {
		var names []string
		for _, u := range broker.Users().Users() {
			names = append(names, u.Name)
		}
		return fmt.Errorf("there is no user '%s', only %s; --administrator creates it", c.User, strings.Join(names, ", "))
	}
	password, err := terminal.ReadNewPassword(c.User)
	if err != nil {
		return err
	}
	change := access.UserChange{Name: c.User, Password: &password}
	if c.Administrator {
		change.Tags = new(append(slices.DeleteFunc(user.Tags, func(tag string) bool { return tag == access.Administrator }), access.Administrator))
	}
	return broker.ChangeUsers(func(d *access.Directory) error {
		_, err := d.PutUser(change)
		return err
	})
}
