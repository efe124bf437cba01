package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
)

func moveDirCommand(flags *common) *cobra.Command {
	var broker brokerChoice
	var to string
	cmd := &cobra.Command{
		Use:     "move-dir TOPIC PARTITION",
		Short:   "Move one replica to another log directory of its broker",
		Example: "  klamm partition move-dir orders 3 --broker 2 --to /mnt/disk2/klamm",
		Args:    exactArgs(2, "name a topic and a partition"),
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			p, err := onePartition(cmd.Context(), cluster, args)
			if err != nil {
				return err
			}
			move := directoryMove{cluster, p, broker, path.Clean(to)}
			if err := cluster.Ask(cmd.Context(), move.begin); err != nil {
				return err
			}
			if err := awaitCopy(cmd, cluster, move.look); err != nil {
				return err
			}
			if err := cluster.Ask(cmd.Context(), move.checkArrival); err != nil {
				return err
			}
			return flags.report(cmd, []outcome{{Name: p.Name(), Status: "moved"}})
		}),
	}
	cmd.Flags().Var(&broker, "broker", "the `ID` of the replica's broker")
	cmd.Flags().StringVar(&to, "to", "", "the `DIRECTORY`, as \"klamm cluster log-dirs\" shows it")
	_, _ = cmd.MarkFlagRequired("broker"), cmd.MarkFlagRequired("to") // they exist
	return cmd
}

type directoryMove struct {
	cluster *client.Client
	topicPartition
	broker brokerChoice
	to     string
}

func (m directoryMove) set() kadm.TopicsSet { return kadm.TopicsSet{m.Topic: {m.Partition: {}}} }

func (m directoryMove) begin(ctx context.Context) error {
	if _, err := m.broker.resolve(ctx, m.cluster); err != nil {
		return err
	}
	responses, err := m.cluster.Admin.AlterBrokerReplicaLogDirs(ctx, m.broker.id, kadm.AlterReplicaLogDirsReq{m.to: m.set()})
	switch err = cmp.Or(err, responses[m.Topic][m.Partition].Err); {
	case errors.Is(err, kerr.LogDirNotFound):
		return reword(err, `broker %d has no log directory %q; see "klamm cluster log-dirs"`, m.broker.id, m.to)
	case errors.Is(err, kerr.ReplicaNotAvailable):
		return reword(err, `broker %d has no replica of %s; see "klamm topic describe"`, m.broker.id, m.Name())
	}
	return err
}

func (m directoryMove) look(ctx context.Context) (copied, total int64, done bool, err error) {
	dirs, err := m.cluster.Admin.DescribeBrokerLogDirs(ctx, m.broker.id, m.set())
	done = true
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		if p.IsFuture {
			copied, done = p.Size, false
		} else {
			total = p.Size
		}
	})
	return copied, total, done, err
}

func (m directoryMove) checkArrival(ctx context.Context) error {
	dirs, err := m.cluster.Admin.DescribeBrokerLogDirs(ctx, m.broker.id, m.set())
	if _, arrived := dirs.Lookup(m.to, m.Topic, m.Partition); err == nil && !arrived {
		return fmt.Errorf("broker %d has given the move up; its log says why", m.broker.id)
	}
	return err
}
