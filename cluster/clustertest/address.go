// Package clustertest helps tests that run nodes in their own process.
package clustertest

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// Timeout is long enough that a busy machine does not cause elections by itself.
const Timeout = 1500 * time.Millisecond

var portCounter atomic.Int32

// FreeAddress returns a loopback address that nothing listens on. A node's address must be known before it starts
// and stay free across restarts, so the port is below the kernel's ephemeral range.
func FreeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 10_000+(os.Getpid()%200*100+int(portCounter.Add(1)))%20_000)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}
