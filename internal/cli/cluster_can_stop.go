package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// maxReasonsShown keeps the message about a large cluster readable. JSON has them all.
const maxReasonsShown = 20

type stopVerdict struct {
	Node    int32    `json:"node"`
	CanStop bool     `json:"can_stop"`
	Reasons []string `json:"reasons"`
}

func canStopCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use:   "can-stop BROKER",
		Short: "Fail if stopping a node would lose the quorum or take a partition under its minimum ISR",
		Example: `  klamm cluster can-stop 2 && systemctl stop klamm
  until klamm cluster can-stop 2 -b broker1:9092; do sleep 1; done`,
		Args: exactArgs(1, "name one node by its id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			node, err := parseID("node id", args[0])
			if err != nil {
				return err
			}
			cluster, err := flags.connect(cmd, client.Config{})
			if err != nil {
				return err
			}
			defer cluster.Close()
			reasons, err := reasonsNotToStop(cmd.Context(), cluster, node)
			if err != nil {
				return fmt.Errorf("cannot tell whether node %d can stop: %w", node, err)
			}
			verdict := stopVerdict{Node: node, CanStop: len(reasons) == 0, Reasons: append([]string{}, reasons...)}
			return errors.Join(flags.print(cmd.OutOrStdout(), verdict, verdict.text()), verdict.err())
		},
	}
}

func (v stopVerdict) text() string {
	if !v.CanStop {
		return ""
	}
	return fmt.Sprintf("Node %d can stop.\n", v.Node)
}

func (v stopVerdict) err() error {
	if v.CanStop {
		return nil
	}
	shown := slices.Clone(v.Reasons[:min(len(v.Reasons), maxReasonsShown)])
	if more := len(v.Reasons) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("node %d cannot stop:\n  %s", v.Node, strings.Join(shown, "\n  "))
}

// reasonsNotToStop trusts nothing that is older than the call, in three steps whose order matters. Only brokers that
// answer count, since a dead one stays in its ISRs until it is fenced. One of them then describes the quorum, which it
// does only once it has caught up with it. So the ISRs that it gives next show every restart of those that answered.
func reasonsNotToStop(ctx context.Context, cluster *client.Client, node int32) (reasons []string, err error) {
	registered, err := registeredBrokers(ctx, cluster)
	if err != nil {
		return nil, err
	}
	running := runningBrokers(ctx, cluster, registered)
	if len(running) == 0 {
		return nil, cluster.Explain(errors.New("no broker answers"))
	}
	witness := cluster.Broker(int(running[0]))
	err = cluster.Ask(ctx, func(ctx context.Context) error {
		quorum, err := survey.DescribeQuorum(ctx, witness)
		if err != nil {
			return err
		}
		if slices.Contains(survey.ReplicaIDs(quorum.CurrentVoters), node) {
			if reasons, err = quorumReasons(ctx, witness, quorum, node); err != nil {
				return err
			}
		} else if _, isBroker := registered[node]; !isBroker && !slices.Contains(survey.ReplicaIDs(quorum.Observers), node) {
			return fmt.Errorf("the cluster has no such node; its brokers are %s and its voters %s",
				nodeList(slices.Sorted(maps.Keys(registered))), nodeList(survey.ReplicaIDs(quorum.CurrentVoters)))
		}
		partitions, err := partitionReasons(ctx, witness, node, running)
		reasons = append(reasons, partitions...)
		return err
	})
	return reasons, err
}

func runningBrokers(ctx context.Context, cluster *client.Client, fenced map[int32]bool) []int32 {
	unfenced := slices.DeleteFunc(slices.Collect(maps.Keys(fenced)), func(id int32) bool { return fenced[id] })
	answers := client.AskEach(ctx, cluster, unfenced,
		func(ctx context.Context, _ int32, broker kmsg.Requestor) (*kmsg.DescribeClusterResponse, error) {
			return kmsg.NewPtrDescribeClusterRequest().RequestWith(ctx, broker)
		})
	return slices.Sorted(maps.Keys(answers))
}

func quorumReasons(ctx context.Context, broker kmsg.Requestor, first survey.Quorum, node int32) ([]string, error) {
	others := func(active []int32) []int32 {
		return slices.DeleteFunc(slices.Clone(active), func(id int32) bool { return id == node })
	}
	majority := func(voters []int32) int { return len(voters)/2 + 1 }
	active, voters, err := survey.AwaitVoters(ctx, broker, first, func(active, voters []int32) bool {
		return len(others(active)) >= majority(voters) || len(voters) == majority(voters)
	})
	if err != nil || len(others(active)) >= majority(voters) {
		return nil, err
	}
	return []string{fmt.Sprintf("the quorum needs %d of its voters (%s) up and caught up, and would have %s",
		majority(voters), nodeList(voters), countedNodes(others(active)))}, nil
}

// countedNodes is, for example, "2 (1,3)".
func countedNodes(nodes []int32) string {
	if len(nodes) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d (%s)", len(nodes), nodeList(nodes))
}

// partitionReasons names the partitions whose ISR needs the node.
func partitionReasons(ctx context.Context, broker kmsg.Requestor, node int32, running []int32) ([]string, error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	holdsNode := func(p kmsg.MetadataResponseTopicPartition) bool { return slices.Contains(p.ISR, node) }
	topics := slices.DeleteFunc(metadata.Topics, func(t kmsg.MetadataResponseTopic) bool {
		return t.Topic == nil || !slices.ContainsFunc(t.Partitions, holdsNode)
	})
	slices.SortFunc(topics, func(a, b kmsg.MetadataResponseTopic) int { return strings.Compare(*a.Topic, *b.Topic) })
	minimums, err := survey.MinimumISRs(ctx, broker, topics)
	if err != nil {
		return nil, err
	}
	var reasons []string
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			remaining := slices.DeleteFunc(slices.Clone(p.ISR), func(id int32) bool {
				return id == node || !slices.Contains(running, id)
			})
			if needed := min(minimums[*topic.Topic], len(p.Replicas)); holdsNode(p) && len(remaining) < needed {
				reasons = append(reasons, fmt.Sprintf("%s-%d needs %d of its replicas (%s) in sync, and would have %s",
					printable(*topic.Topic, ""), p.Partition, needed, nodeList(p.Replicas), countedNodes(remaining)))
			}
		}
	}
	return reasons, nil
}
