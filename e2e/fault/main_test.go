package fault

import (
	"flag"
	"testing"

	"github.com/settmq/sett/e2e/internal/broker"
)

var (
	seed      = flag.Uint64("seed", 1, "what the workload and the moments of the faults follow from")
	kills     = flag.Int("kills", 7, "how often to kill the broker")
	cuts      = flag.Int("cuts", 3, "how often to cut its power")
	rounds    = flag.Int("rounds", 5, "how often to upset the cluster")
	backlog   = flag.Int("backlog", 20_000, "how many messages wait while leaders are lost")
	failovers = flag.Int("failovers", 1, "how many leaders are lost meanwhile")
	useQuorum = flag.Bool("quorum", true, "also publish to quorum queues without delivery_mode, which the first release does not store")
)

func TestMain(m *testing.M) { broker.Main(m) }
