// Package messages implements the commands that publish, consume, move and purge messages over the /v1 API.
//
// Start with publish.go and consume.go. Line input goes through a batcher and a lineEncoder. A consumer leases
// messages, which drain.go writes to standard output and worker.go passes to a shell command.
package messages

// Commands is the kong grammar of this package's subcommands.
type Commands struct {
	Publish publishCommand `cmd:"" group:"Messages" help:"Publish a message, or one for each line of input."`
	Consume consumeCommand `cmd:"" group:"Messages" help:"Print a queue's messages, or run a command for each."`
	RPC     rpcCommand     `cmd:"" group:"Messages" name:"rpc" help:"Publish a request and print the reply."`
	Move    moveCommand    `cmd:"" group:"Messages" help:"Move messages to another queue, or send dead letters back."`
	Purge   purgeCommand   `cmd:"" group:"Messages" help:"Drop the messages that wait in a queue."`
}

// maxBatchSize is the API's limit on messages in one request or response.
const maxBatchSize = 1000
