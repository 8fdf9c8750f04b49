package manage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/settmq/sett/api/monitor"
	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/cmd/sett/internal/remote"
	"github.com/settmq/sett/cmd/sett/internal/terminal"
	"github.com/settmq/sett/core/store"
)

const (
	clusterPath = "/api/cluster"

	leaderChangeTimeout = 20 * time.Second
	leaderPollInterval  = 20 * time.Millisecond
)

type clusterCommand struct {
	Status   clusterStatusCommand `cmd:"" help:"List the members, and say how many can be lost."`
	Add      addMemberCommand     `cmd:"" help:"Let a node in. It gets a copy of the data, and then a vote."`
	Remove   removeMemberCommand  `cmd:"" help:"Take a node out, whether it runs or not."`
	StepDown stepDownCommand      `cmd:"" help:"Have another node lead. Clients must reconnect."`
	Recover  recoverCommand       `cmd:"" help:"Make a single node of a stopped one, when its cluster is gone for good."`
}

func (*clusterCommand) Help() string {
	return `Examples:

  sett cluster status
  sett cluster add 10.0.0.4:25672
  sett cluster remove 10.0.0.1:25672`
}

func getClusterStatus(ctx context.Context, c *cli.Connection) (status monitor.Cluster, err error) {
	err = c.Broker.Get(ctx, clusterPath, &status)
	return status, err
}

type clusterStatusCommand struct{ cli.Connection }

func (c *clusterStatusCommand) Run(ctx context.Context) error {
	status, err := getClusterStatus(ctx, &c.Connection)
	if err != nil {
		return err
	}
	if c.JSON || len(status.Members) == 0 {
		return c.Report(status, "this is a single node, not a cluster")
	}
	rows := [][]string{{"address", "role", "state", "behind", "version", "features", "problem"}}
	for _, m := range status.Members {
		rows = append(rows, []string{m.Address, string(m.Role), formatMemberState(m), humanize.IBytes(uint64(m.Behind)), m.Version, formatFeatureVersion(m), m.Problem})
	}
	if err := terminal.WriteTable(os.Stdout, rows); err != nil {
		return err
	}
	if err := cli.Printf("Feature version %d is in use.", max(status.FeatureVersion, store.FeatureBase)); err != nil {
		return err
	}
	if status.Tolerance == 0 {
		return cli.Printf("The loss of one more node may stop the broker.")
	}
	return cli.Printf("The broker survives the loss of %s.", cli.FormatCount(int64(status.Tolerance), "node"))
}

// formatFeatureVersion returns an empty string if the leader does not know the member's version.
func formatFeatureVersion(m monitor.Member) string {
	if m.FeatureVersion == 0 {
		return ""
	}
	return fmt.Sprint(m.FeatureVersion)
}

func formatMemberState(m monitor.Member) string {
	switch {
	case !m.Reachable:
		return "away"
	case m.Copying:
		return "copied " + humanize.IBytes(uint64(m.Copied))
	}
	return "up"
}

type memberFlags struct {
	Address string `arg:"" help:"The node's --cluster-listen."`
	cli.Connection
}

func (m *memberFlags) resource() resource {
	return resource{"node", m.Address, remote.JoinPath(clusterPath+"/members", m.Address)}
}

type addMemberCommand struct{ memberFlags }

func (c *addMemberCommand) Run(ctx context.Context) error {
	added, err := c.Broker.Put(ctx, c.resource().path, nil)
	if err != nil {
		return err
	}
	if !added {
		return c.resource().printResult(&c.Connection, "unchanged")
	}
	status, _ := getClusterStatus(ctx, &c.Connection) // the status is needed only for the optional note
	if i := slices.IndexFunc(status.Members, func(m monitor.Member) bool { return m.Address == c.Address }); i >= 0 && status.Members[i].Version == "" {
		terminal.Eprintf("It joins once it is started; for now %s.", status.Members[i].Problem)
	}
	return c.resource().printResult(&c.Connection, "added")
}

type removeMemberCommand struct{ memberFlags }

func (c *removeMemberCommand) Run(ctx context.Context) error {
	err := c.Broker.Delete(ctx, c.resource().path)
	if remote.HasSubcode(err, "member_is_leader") {
		if _, err = transferLeadership(ctx, &c.Connection); err == nil {
			err = c.Broker.Delete(ctx, c.resource().path)
		}
	}
	if err != nil {
		return err
	}
	return c.resource().printResult(&c.Connection, "removed")
}

type stepDownCommand struct{ cli.Connection }

func (c *stepDownCommand) Run(ctx context.Context) error {
	status, err := transferLeadership(ctx, &c.Connection)
	if err != nil {
		return err
	}
	return c.Report(status, "%s leads now", status.Leader)
}

// transferLeadership asks the leader to step down, and polls until another node is the leader.
func transferLeadership(ctx context.Context, c *cli.Connection) (after monitor.Cluster, err error) {
	before, err := getClusterStatus(ctx, c)
	if err == nil {
		err = c.Broker.Call(ctx, http.MethodPost, clusterPath+"/step-down", nil, nil)
	}
	if err != nil {
		return after, err
	}
	for deadline := time.Now().Add(leaderChangeTimeout); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(leaderPollInterval) {
		if after, err = getClusterStatus(ctx, c); err == nil && after.Leader != before.Leader {
			return after, nil
		} else if remote.ErrorStatus(err) == http.StatusUnauthorized {
			return after, fmt.Errorf("the leader has stepped down, but then %w", err)
		}
	}
	return after, errors.Join(fmt.Errorf("no other node has taken over from %s", before.Leader), err)
}
