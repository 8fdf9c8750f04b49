package server

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/cluster/clustertest"
	"github.com/settmq/sett/internal/testutil"
)

func TestClusterServesARegisteredProtocol(t *testing.T) {
	t.Parallel()
	peers := []string{clustertest.FreeAddress(), clustertest.FreeAddress(), clustertest.FreeAddress()}
	startNode := func(address string) *fixture {
		return startServer(t, newToyProtocol(), &cluster.Config{Address: address, Peers: peers, Secret: "secret", Timeout: clustertest.Timeout})
	}
	nodes := []*fixture{startNode(peers[0])}
	firstLine, _ := nodes[0].dialToy()
	require.Regexp(t, `^unavailable: \w`, firstLine, "one node of three cannot elect a leader")

	// One node is the leader, and the other two relay to it.
	nodes = append(nodes, startNode(peers[1]), startNode(peers[2]))
	var connections []io.Reader
	for _, node := range nodes {
		var rest io.Reader
		testutil.WaitUntil(t, "the node reaches a leader", func() bool {
			firstLine, rest = node.dialToy()
			return firstLine == "hello guest\n"
		})
		connections = append(connections, rest)
	}

	request, err := http.NewRequest(http.MethodPost, "http://guest:guest@"+nodes[0].addresses["http"]+"/api/cluster/step-down", nil)
	require.NoError(t, err)
	testutil.WaitUntil(t, "the leader steps down", func() bool { // it needs a follower that has caught up
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode < http.StatusMultipleChoices
	})
	for _, rest := range connections {
		require.Equal(t, "bye\n", readAll(t, rest))
	}
}
