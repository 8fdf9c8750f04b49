package peer

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

// Released nodes read these keys.
func TestHandshakeEncoding(t *testing.T) {
	identity, features := Identity{ID: "a@h:1", Cluster: "c"}, FeatureRange{Required: 1, Supported: 2}
	address := netip.MustParseAddrPort("127.0.0.1:1")
	for expected, message := range map[string]any{
		`{"required_feature_version":1,"supported_feature_version":2,"purpose":"relay","from":{"id":"a@h:1","cluster":"c"},"to":"b@h:2",` +
			`"client":{"protocol":"amqp","remote":"127.0.0.1:1","local":"127.0.0.1:1","tls":true}}`: HandshakeRequest{
			FeatureRange: features, Purpose: PurposeRelay, From: identity, To: "b@h:2",
			Client: &ClientInfo{Protocol: "amqp", Remote: address, Local: address, TLS: true},
		},
		`{"id":"a@h:1","cluster":"c","required_feature_version":1,"supported_feature_version":2,"refusal":"r","version":"v","timeout":3,` +
			`"pledged":true,"peers":["p"],"holds_data":true,"members":["m"],"applied":4,"backlog":5,"alarm":"a","handicap":9}`: HandshakeResponse{
			Identity: identity, FeatureRange: features, Rejection: "r", Version: "v", Timeout: 3, InVoteHoldoff: true, Peers: []string{"p"},
			HoldsData: true, Members: []string{"m"}, AppliedIndex: 4, BacklogBytes: 5, Alarm: "a", Health: StoreCorrupt | NoStore,
		},
	} {
		var buffer bytes.Buffer
		require.NoError(t, WriteMessage(&buffer, message))
		require.Equal(t, []byte{byte(len(expected) >> 8), byte(len(expected))}, buffer.Next(2))
		require.Equal(t, expected, buffer.String())
	}
}
