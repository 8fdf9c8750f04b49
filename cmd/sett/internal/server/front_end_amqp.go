package server

import (
	"context"

	"github.com/settmq/sett/amqpd"
)

// An amqpFrontEnd serves AMQP 0-9-1.
type amqpFrontEnd struct{ *amqpd.Server }

func newAMQPFrontEnd(config *Config, b backend) frontEnd {
	return amqpFrontEnd{amqpd.New(amqpd.Config{
		Broker: b.broker, Logger: config.Logger, Version: config.Version, MaxConnections: maxConnections,
	})}
}

// Shutdown needs no deadline, because amqpd has its own timeout for the close handshake.
func (f amqpFrontEnd) Shutdown(context.Context) { f.Close() }
