// Package e2e tests the built sett binary from outside, with the clients that users have.
//
// Package internal/broker runs the binary. The harness files add the means to reach it over AMQP and HTTP.
package e2e
