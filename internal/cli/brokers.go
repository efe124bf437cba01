package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// A brokerChoice is the value of --broker. Its zero value stands for all brokers.
type brokerChoice struct {
	id    int32
	isOne bool
}

func (b *brokerChoice) register(cmd *cobra.Command) {
	cmd.Flags().Var(b, "broker", "only the broker with this `ID`")
}

func (b *brokerChoice) Set(text string) (err error) {
	b.id, err = parseID("node id", text)
	b.isOne = true
	return err
}

func (b *brokerChoice) String() string {
	if !b.isOne {
		return ""
	}
	return strconv.Itoa(int(b.id))
}

func (*brokerChoice) Type() string { return "ID" }

// resolve returns running brokers.
func (b *brokerChoice) resolve(ctx context.Context, cluster *client.Client) ([]int32, error) {
	brokers, err := cluster.Admin.ListBrokers(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("listing brokers: %w", err)
	case !b.isOne:
		return brokers.NodeIDs(), nil
	case !slices.Contains(brokers.NodeIDs(), b.id):
		return nil, reword(kerr.BrokerIDNotRegistered, "broker %d is not running; those that are: %s", b.id, nodeList(brokers.NodeIDs()))
	}
	return []int32{b.id}, nil
}

// askBrokers asks all at once, each under the timeout. It returns their answers in order, and the others' errors.
func askBrokers[Row any](
	ctx context.Context, cluster *client.Client, choice brokerChoice,
	question func(context.Context, int32, kmsg.Requestor) ([]Row, error),
) ([]Row, error) {
	var ids []int32
	if err := cluster.Ask(ctx, func(ctx context.Context) (err error) {
		ids, err = choice.resolve(ctx, cluster)
		return err
	}); err != nil {
		return nil, err
	}
	answers, failures := make([][]Row, len(ids)), make([]error, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() {
			if err := cluster.Ask(ctx, func(ctx context.Context) (err error) {
				answers[i], err = question(ctx, id, cluster.Broker(int(id)))
				return err
			}); err != nil {
				failures[i] = fmt.Errorf("broker %d: %w", id, err)
			}
		})
	}
	asking.Wait()
	return append([]Row{}, slices.Concat(answers...)...), errors.Join(failures...)
}

// registeredBrokers maps each broker to whether it is fenced. It too catches up first, or it might miss one
// that has just come back.
func registeredBrokers(ctx context.Context, cluster *client.Client) (fenced map[int32]bool, err error) {
	fenced = map[int32]bool{}
	return fenced, cluster.Ask(ctx, func(ctx context.Context) error {
		seed := cluster.SeedBrokers()[0]
		if _, err := survey.DescribeQuorum(ctx, seed); err != nil {
			return err
		}
		response, err := survey.DescribeCluster(ctx, seed)
		if err != nil {
			return err
		}
		for _, broker := range response.Brokers {
			fenced[broker.NodeID] = broker.IsFenced
		}
		return nil
	})
}
