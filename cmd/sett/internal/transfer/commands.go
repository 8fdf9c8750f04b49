// Package transfer implements the commands that move definitions and messages into and out of a broker: export,
// import, migrate, backup and restore. Start with Commands. The migration logic is in package migrate.
package transfer

// Commands is the kong grammar of this package's subcommands.
type Commands struct {
	Export  exportCommand  `cmd:"" group:"Transfer" help:"Write the users, virtual hosts, policies and topology as JSON."`
	Import  importCommand  `cmd:"" group:"Transfer" help:"Load definitions exported by Sett or RabbitMQ."`
	Migrate migrateCommand `cmd:"" group:"Transfer" help:"Copy the definitions and move the messages of a running RabbitMQ."`
	Backup  backupCommand  `cmd:"" group:"Transfer" help:"Save a consistent copy of a running broker, messages included."`
	Restore restoreCommand `cmd:"" group:"Transfer" help:"Fill a new data directory from a backup."`
}
