package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/settmq/sett/cluster"
	"github.com/settmq/sett/cmd/sett/internal/cli"
	"github.com/settmq/sett/storage"
)

type checkCommand struct {
	Data string `env:"SETT_DATA" default:"./sett-data" placeholder:"DIR" help:"Data directory (default ${default})."`

	Repair       bool `help:"Rebuild the directory from all that can be read."`
	LeaveCluster bool `help:"With --repair, make a single node's directory of a cluster node's. Only when no other node has the data."`
	cli.Output
}

func (*checkCommand) Help() string {
	return `Stop the broker first. It reads every file, prints one line for each problem, and then exits with 1. It changes
nothing without --repair, which keeps the files that it replaces, and can be interrupted and run again. Examples:

  sudo -u sett sett check --data /var/lib/sett
  sudo -u sett sett check --data /var/lib/sett --repair`
}

func (c *checkCommand) Validate() error {
	if c.LeaveCluster && !c.Repair {
		return errors.New("--leave-cluster needs --repair")
	}
	return nil
}

const replicaAdvice = "a repaired replica would differ from the others, so while a majority is intact, empty this directory and " +
	"the node copies their data; otherwise run 'sett cluster recover' on an intact node or, if there is none, add --repair --leave-cluster"

func (c *checkCommand) Run(ctx context.Context) error {
	if c.Repair {
		if err := cli.CheckOwner(c.Data); err != nil {
			return err
		}
	}
	if node := findEnclosingNode(c.Data); node != "" && c.Repair {
		return fmt.Errorf("%s is a part of a cluster node's directory: give --data %s", c.Data, node)
	}
	isNode := cluster.IsNode(c.Data)
	shouldRepair := c.Repair && (!isNode || c.LeaveCluster)
	report, err := selectCheck(isNode, shouldRepair)(ctx, c.Data)
	if err != nil && len(report.Problems) == 0 {
		return err
	}
	repaired := shouldRepair && err == nil && len(report.Problems) > 0
	result := cli.Object{"data": c.Data, "messages": report.MessageCount, "repaired": repaired, "original_files": report.OriginalFiles}
	if err := errors.Join(err, c.ReportProblems(result, report.Problems)); err != nil {
		return err
	}

	summary := fmt.Sprintf("%s has %s", c.Data, cli.FormatCount(int64(len(report.Problems)), "problem"))
	switch {
	case len(report.Problems) > 0 && !shouldRepair && isNode:
		return fmt.Errorf("%s; %s", summary, replicaAdvice)
	case len(report.Problems) > 0 && !shouldRepair:
		return fmt.Errorf("%s; --repair keeps all that can be read", summary)
	case c.JSON:
		return nil
	}
	return cli.Printf("%s", c.formatSummary(report, isNode && shouldRepair))
}

func selectCheck(isNode, shouldRepair bool) func(context.Context, string) (storage.Report, error) {
	switch {
	case isNode && shouldRepair:
		return cluster.RepairAndLeave
	case isNode:
		return cluster.Check
	case shouldRepair:
		return storage.Repair
	}
	return storage.Check
}

func (c *checkCommand) formatSummary(report storage.Report, leftCluster bool) string {
	state := "intact"
	if len(report.Problems) > 0 {
		state = "repaired"
	}
	text := fmt.Sprintf("%s is %s, with %s in its queues", c.Data, state, cli.FormatCount(report.MessageCount, "message"))
	if report.OriginalFiles != "" {
		text += fmt.Sprintf("; %s has the files that the last repair replaced, and its list of problems", report.OriginalFiles)
	}
	if leftCluster {
		text += "; it is a single node's now, and the other nodes must not start on their old directories"
	}
	return text
}

// findEnclosingNode returns the parent of path if that is a cluster node's data directory, and otherwise "".
func findEnclosingNode(path string) string {
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || !cluster.IsNode(filepath.Dir(resolved)) {
		return ""
	}
	return filepath.Dir(resolved)
}
