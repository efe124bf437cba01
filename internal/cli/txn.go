package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

func txnCommand() *cobra.Command {
	cmd, flags := commandGroup("txn", "List, describe and abort transactions")
	cmd.AddCommand(txnListCommand(flags), txnDescribeCommand(flags), abortCommand(flags))
	return cmd
}

type txnSummary struct {
	ID          string `json:"id"`
	ProducerID  int64  `json:"producer_id"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

func txnListCommand(flags *common) *cobra.Command {
	var open bool
	var topics selection
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List transactional ids, or the transactions that are open on partitions",
		Example: `  klamm txn list
  klamm txn list --open
  klamm txn list --topic orders:3`,
		Args: cobra.NoArgs,
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, _ []string) error {
			if !open && len(topics) == 0 {
				return listTransactionalIDs(cmd, flags, cluster)
			}
			transactions, err := surveyTransactions(cmd.Context(), cluster, topics)
			if err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), transactions, transactions.text())
		}),
	}
	cmd.Flags().BoolVar(&open, "open", false, "list what is open on any partition, and whether it hangs")
	topics.register(cmd, "list what is open on")
	return cmd
}

func listTransactionalIDs(cmd *cobra.Command, flags *common, cluster *client.Client) error {
	return cluster.Ask(cmd.Context(), func(ctx context.Context) error {
		listed, err := cluster.Admin.ListTransactions(ctx, nil, nil)
		if err != nil {
			err = fmt.Errorf("some transactional ids may be missing: %w", err)
		}
		summaries, rows := []txnSummary{}, table{{"ID", "PRODUCER", "STATE", "COORDINATOR"}}
		for _, t := range listed.Sorted() {
			summaries = append(summaries, txnSummary{t.TxnID, t.ProducerID, t.State, t.Coordinator})
			rows = append(rows, []any{t.TxnID, t.ProducerID, t.State, t.Coordinator})
		}
		return errors.Join(err, flags.print(cmd.OutOrStdout(), summaries, rows.String()))
	})
}

type txnDescription struct {
	txnSummary
	ProducerEpoch int16            `json:"producer_epoch"`
	TimeoutMillis int32            `json:"timeout_ms"`
	Started       *int64           `json:"started"`
	Partitions    []topicPartition `json:"partitions"`
}

func txnDescribeCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use:     "describe ID",
		Short:   "Show the state of a transactional id, and the partitions of its open transaction",
		Example: "  klamm txn describe billing-1",
		Args:    oneName("name one transactional id"),
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			t, err := readTransaction(cmd.Context(), cluster, args[0])
			if err != nil {
				return err
			}
			d := txnDescription{
				txnSummary:    txnSummary{t.TxnID, t.ProducerID, t.State, t.Coordinator},
				ProducerEpoch: t.ProducerEpoch, TimeoutMillis: t.TimeoutMillis, Partitions: sortedPartitions(t.Topics),
			}
			if survey.IsOngoing(t) || survey.IsEnding(t) {
				d.Started = &t.StartTimestamp
			}
			return flags.print(cmd.OutOrStdout(), d, d.text())
		}),
	}
}

func readTransaction(ctx context.Context, cluster *client.Client, id string) (t kadm.DescribedTransaction, err error) {
	switch err := cluster.Ask(ctx, func(ctx context.Context) error {
		described, err := cluster.Admin.DescribeTransactions(ctx, id)
		t = described[id]
		return cmp.Or(err, t.Err)
	}); {
	case errors.Is(err, kerr.TransactionalIDNotFound):
		return t, reword(err, `transactional id %q does not exist; see "klamm txn list"`, id)
	case err != nil:
		return t, fmt.Errorf("describing transactional id %q: %w", id, client.ExplainNoTransactions(err))
	}
	return t, nil
}

func (d txnDescription) text() string {
	started := "-"
	if d.Started != nil {
		started = timeText(*d.Started)
	}
	partitions := table{{"TOPIC", "PARTITION"}}
	for _, p := range d.Partitions {
		partitions = append(partitions, []any{p.Topic, p.Partition})
	}
	return sections(table{
		{"ID", d.ID}, {"STATE", d.State}, {"COORDINATOR", d.Coordinator}, {"PRODUCER", d.ProducerID},
		{"EPOCH", d.ProducerEpoch}, {"TIMEOUT", time.Duration(d.TimeoutMillis) * time.Millisecond}, {"STARTED", started},
	}, partitions)
}

func timeText(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339) }
