package main

import (
	"github.com/settmq/sett/cmd/sett/internal/manage"
	"github.com/settmq/sett/cmd/sett/internal/messages"
	"github.com/settmq/sett/cmd/sett/internal/transfer"
)

type commands struct {
	Serve   serveCommand   `cmd:"" group:"Broker" help:"Run the broker."`
	Perf    perfCommand    `cmd:"" group:"Broker" help:"Measure a broker under load."`
	Check   checkCommand   `cmd:"" group:"Broker" help:"Check, or repair, the data directory of a stopped broker."`
	Version versionCommand `cmd:"" group:"Broker" help:"Print the version."`

	Messages messages.Commands `embed:""`
	Manage   manage.Commands   `embed:""`
	Transfer transfer.Commands `embed:""`

	ResetPassword resetPasswordCommand `cmd:"" group:"Access" help:"Set a lost password, in the data directory of a stopped broker."`
}
