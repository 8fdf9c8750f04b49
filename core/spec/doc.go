// Package spec has the declarations of virtual hosts, exchanges, queues, bindings and policies, and
// their validation. It has no state and does not import the engine, so a definitions file or a
// stored record can be checked without a broker.
//
// Start with argument.go, whose tables list every argument that Sett understands, and then
// queue_settings.go, which merges a queue's arguments with its policy.
//
// Errors have an [errcode] code. Their texts reach AMQP clients, and many match RabbitMQ's.
package spec
