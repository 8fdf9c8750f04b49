package broker

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A network is a proxy in front of each node. Isolating one holds its bytes up, in both directions,
// as lost packets do.
type network struct{ isolated atomic.Pointer[isolation] }

// Links are some of those between a node and the others.
type Links int

// A firewall may stop only the links that the others open, or only those that the node does.
const (
	Inbound Links = 1 << iota
	Outbound
	AllLinks = Inbound | Outbound
)

type isolation struct {
	*proxy
	links Links
}

type proxy struct {
	*network
	listener net.Listener
	node     atomic.Pointer[process]
}

type process struct {
	address string
	pid     int
}

func (n *network) newProxy(t *testing.T) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{network: n, listener: listener}
	p.setTarget("", 0)
	t.Cleanup(func() {
		n.isolated.Store(nil)
		_ = listener.Close() // links end with the nodes
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go p.relay(conn)
		}
	}()
	return p
}

func (p *proxy) setTarget(address string, pid int) { p.node.Store(&process{address, pid}) }

func (p *proxy) relay(from net.Conn) {
	defer from.Close()
	to, err := net.Dial("tcp", p.node.Load().address)
	if err != nil {
		return
	}
	defer to.Close()
	var dialledBy sync.Map // whether it was, by isolation
	cut := func() bool {
		isolated := p.isolated.Load()
		if isolated == nil {
			return false
		} else if isolated.proxy == p {
			return isolated.links&Inbound != 0
		}
		is, known := dialledBy.Load(isolated)
		if !known {
			is, _ = dialledBy.LoadOrStore(isolated, hasDialled(isolated.node.Load().pid, from))
		}
		return is.(bool) && isolated.links&Outbound != 0
	}
	var back sync.WaitGroup
	back.Go(func() { forward(from, to, cut) })
	forward(to, from, cut)
	back.Wait()
}

func forward(to, from net.Conn, cut func() bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		for cut() {
			time.Sleep(10 * time.Millisecond)
		}
		if _, failed := to.Write(buffer[:n]); failed != nil {
			_ = from.Close() // so that its writer finds out
			return
		} else if err != nil {
			_ = to.(*net.TCPConn).CloseWrite() // it may be gone too
			return
		}
	}
}

// CanIsolate reports whether a proxy can tell who has connected, which it asks Linux.
func CanIsolate() bool {
	_, err := os.Stat("/proc/net/tcp")
	return err == nil
}

func hasDialled(pid int, conn net.Conn) bool {
	sockets, _ := os.ReadFile("/proc/net/tcp")
	ports := fmt.Sprintf(`:%04X \w+:%04X `, conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port)
	inode := regexp.MustCompile(ports + `(?:\S+ +){6}(\d+)`).FindSubmatch(sockets)
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return inode != nil && slices.ContainsFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path)
		return target == fmt.Sprintf("socket:[%s]", inode[1])
	})
}
