package monitor

import (
	"net/netip"
	"strings"

	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/field"
)

// An Endpoint is the name and the peer address of a connection.
type Endpoint struct {
	Name     string `json:"name" example:"10.0.0.7:51234 -> 10.0.0.2:5672"`
	PeerHost string `json:"peer_host" example:"10.0.0.7"`
	PeerPort int    `json:"peer_port" example:"51234"`
} // @name Endpoint

// parseEndpoint parses the peer address at the start of a connection's name.
func parseEndpoint(connection string) Endpoint {
	address, _, _ := strings.Cut(connection, " ")
	host, port := splitAddress(address)
	return Endpoint{connection, host, port}
}

func splitAddress(address string) (host string, port int) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return address, 0
	}
	return parsed.Addr().String(), int(parsed.Port())
}

// A Connection is an AMQP connection.
type Connection struct {
	Endpoint
	Host         string      `json:"host" example:"10.0.0.2"`
	Port         int         `json:"port" example:"5672"`
	Node         string      `json:"node" example:"sett@mail"`
	VHost        string      `json:"vhost" example:"/"`
	User         string      `json:"user" example:"app"`
	ProvidedName string      `json:"user_provided_name,omitempty" example:"billing-worker"`
	State        string      `json:"state" enums:"running,blocked"`
	Type         string      `json:"type" example:"network"`
	Protocol     string      `json:"protocol" example:"AMQP 0-9-1"`
	Mechanism    string      `json:"auth_mechanism" example:"PLAIN"`
	TLS          bool        `json:"ssl" example:"false"`
	ConnectedAt  int64       `json:"connected_at" example:"1798914345000"` // Unix milliseconds.
	Properties   field.Table `json:"client_properties" swaggertype:"object"`
	Heartbeat    int         `json:"timeout" example:"60"` // The heartbeat, in seconds.
	FrameMax     int         `json:"frame_max" example:"131072"`
	ChannelMax   int         `json:"channel_max" example:"2047"`
	Channels     int         `json:"channels" example:"1"`

	Received        int64           `json:"recv_oct" example:"5120"`
	ReceivedDetails history.Details `json:"recv_oct_details"`
	Sent            int64           `json:"send_oct" example:"2048"`
	SentDetails     history.Details `json:"send_oct_details"`
} // @name Connection

const (
	bytesRead = iota
	bytesWritten
)

func newConnectionSample(c core.ConnectionInfo) (seriesKey, history.Values) {
	return seriesKey{kind: "connection", name: c.Name}, history.Values{bytesRead: c.BytesRead, bytesWritten: c.BytesWritten}
}

// Connection describes a connection.
func (v View) Connection(info core.ConnectionInfo) Connection {
	c := Connection{
		Endpoint: parseEndpoint(info.Name), Node: v.Node, VHost: info.VHost, User: info.User, State: formatState(info),
		Type: "network", Protocol: "AMQP 0-9-1", Mechanism: info.Mechanism, TLS: info.TLS,
		ConnectedAt: info.ConnectedAt.UnixMilli(), Properties: info.ClientProperties,
		Heartbeat: int(info.Heartbeat.Seconds()), FrameMax: info.FrameMax, ChannelMax: info.ChannelMax, Channels: len(info.Channels),
	}
	c.Host, c.Port = splitAddress(info.LocalAddr)
	c.ProvidedName = ProvidedName(info)
	r := v.read(newConnectionSample(info))
	c.Received, c.ReceivedDetails = r.Counter(bytesRead)
	c.Sent, c.SentDetails = r.Counter(bytesWritten)
	return c
}

// ProvidedName returns what a client calls its connection, if anything.
func ProvidedName(c core.ConnectionInfo) string {
	name, _ := c.ClientProperties["connection_name"].(string)
	return name
}

func formatState(c core.ConnectionInfo) string {
	if c.Blocked {
		return "blocked"
	}
	return "running"
}
