package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// An abort is one run of the abort command.
type abort struct {
	*common
	topics   selection
	producer int64
}

func abortCommand(flags *common) *cobra.Command {
	a := abort{common: flags}
	cmd := &cobra.Command{
		Use:   "abort {ID | --topic TOPIC}",
		Short: "Abort a transaction by fencing its producer, or force hanging ones off partitions",
		Long: `With a transactional id, fence its producer, so that the coordinator aborts its transaction everywhere.
With --topic, abort the transactions there that no coordinator will ever end; "klamm txn list --open" shows them.`,
		Example: `  klamm txn abort billing-1
  klamm txn abort --topic orders:3`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args)+min(len(a.topics), 1) != 1 || len(args) > 0 && (args[0] == "" || cmd.Flags().Changed("producer")) {
				return fmt.Errorf("name either one transactional id or partitions: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			if len(args) == 1 {
				return a.fence(cmd, cluster, args[0])
			}
			return a.force(cmd, cluster)
		}),
	}
	a.topics.register(cmd, "abort what hangs on")
	cmd.Flags().Int64Var(&a.producer, "producer", 0, "with --topic, abort only the transaction of this producer `ID`")
	return cmd
}

func (a *abort) fence(cmd *cobra.Command, cluster *client.Client, id string) error {
	t, err := readTransaction(cmd.Context(), cluster, id)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%q is in state %s, so there is nothing to abort.\n", id, printable(t.State, ""))
	if survey.IsOngoing(t) {
		err := cluster.Ask(cmd.Context(), func(ctx context.Context) error { return survey.Fence(ctx, cluster.Client, t) })
		if err != nil {
			return fmt.Errorf("fencing transactional id %q: %w", id, err)
		}
		text = fmt.Sprintf("Fenced the producer of %q. What it had not committed is aborted.\n", id)
	}
	return a.print(cmd.OutOrStdout(), struct {
		ID     string `json:"id"`
		Fenced bool   `json:"fenced"`
	}{id, survey.IsOngoing(t)}, text)
}

func (a *abort) force(cmd *cobra.Command, cluster *client.Client) error {
	open, err := surveyTransactions(cmd.Context(), cluster, a.topics)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("producer") {
		open = slices.DeleteFunc(open, func(o survey.OpenTransaction) bool { return o.ProducerID != a.producer })
	}
	if len(open) == 0 {
		return a.print(cmd.OutOrStdout(), open, "No such transaction is open, so there is nothing to abort.\n")
	}
	var failures []error
	for i := range open {
		failures = append(failures, forceAbort(cmd.Context(), cluster, &open[i]))
	}
	return errors.Join(append(failures, a.print(cmd.OutOrStdout(), open, open.text()))...)
}

func forceAbort(ctx context.Context, cluster *client.Client, o *survey.OpenTransaction) error {
	if o.Status != survey.StatusHanging {
		return fmt.Errorf("the transaction of %q on %s does not hang, and to abort one part of it would tear it; "+
			`wait for it to end or time out, or fence its producer with "klamm txn abort ID"`, *o.ID, o.At().Name())
	}
	if err := cluster.Ask(ctx, func(ctx context.Context) error {
		responses, err := cluster.Admin.WriteTxnMarkers(ctx, kadm.TxnMarkers{
			ProducerID: o.ProducerID, ProducerEpoch: o.ProducerEpoch, Topics: kadm.TopicsSet{o.Topic: {o.Partition: {}}},
			CoordinatorEpoch: max(o.CoordinatorEpoch, 0), // -1 until the producer's first marker
		})
		return cmp.Or(err, responses[o.ProducerID].Topics[o.Topic].Partitions[o.Partition].Err)
	}); err != nil {
		return fmt.Errorf("aborting the transaction of producer %d on %s: %w", o.ProducerID, o.At().Name(), err)
	}
	o.Status = statusAborted
	return nil
}
