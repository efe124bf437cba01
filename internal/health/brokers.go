package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/phrase"
	"github.com/klamm-io/klamm/internal/survey"
)

// findBrokers counts as running only those that answer, since a dead one is not fenced at once.
func (c *checkup) findBrokers(ctx context.Context) error {
	// The seed is known to answer, and any other broker may be the one that hangs.
	response, err := survey.DescribeCluster(ctx, c.client.SeedBrokers()[0])
	if err != nil {
		response, err = survey.DescribeCluster(ctx, c.client)
	}
	if err != nil {
		return fmt.Errorf("listing brokers: %w", err)
	}
	c.brokers = response.Brokers
	slices.SortFunc(c.brokers, func(a, b kmsg.DescribeClusterResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	var unfenced []int32
	for _, broker := range c.brokers {
		if !broker.IsFenced {
			unfenced = append(unfenced, broker.NodeID)
		}
	}
	answers, _ := askEach(ctx, c, unfenced, func(ctx context.Context, _ int32, broker kmsg.Requestor) (any, error) {
		return kmsg.NewPtrDescribeClusterRequest().RequestWith(ctx, broker)
	})
	if c.running = slices.Sorted(maps.Keys(answers)); len(c.running) == 0 {
		return errors.New("no broker answers at its advertised address")
	}
	return nil
}

// witness is the broker whose view of the cluster counts.
func (c *checkup) witness() *kgo.Broker { return c.client.Broker(int(c.running[0])) }

func (c *checkup) isRunning(broker int32) bool { return slices.Contains(c.running, broker) }

// askEach returns the answers that came in time, and the failure of one broker that gave none.
func askEach[Answer any](
	ctx context.Context, c *checkup, brokers []int32, question func(context.Context, int32, kmsg.Requestor) (Answer, error),
) (map[int32]Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	return survey.AskEach(ctx, c.client, brokers, question)
}

func (c *checkup) brokersDown() (findings []Finding) {
	for _, broker := range c.brokers {
		id := broker.NodeID
		address := phrase.Printable(net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port)), "")
		switch {
		case broker.IsFenced:
			findings = append(findings, Finding{Critical, "broker-down",
				fmt.Sprintf("Broker %d at %s is down: it has stopped, or cannot reach the controllers.", id, address),
				fmt.Sprintf(`Start it, or read its log if it is running. If it is gone for good, run "klamm cluster drain %d" `+
					`and then "klamm cluster unregister %d".`, id, id)})
		case !c.isRunning(id):
			findings = append(findings, Finding{Critical, "broker-down",
				fmt.Sprintf("Broker %d at %s is down, or out of reach from here. The controllers have not fenced it.", id, address),
				"Start it. If it is running, check its advertised.listeners and the network."})
		}
	}
	return findings
}

func (c *checkup) checkQuorum(ctx context.Context) ([]Finding, error) {
	bounded, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	var active, voters []int32
	first, err := survey.DescribeQuorum(bounded, c.witness())
	if err == nil {
		bounded, cancel := context.WithTimeout(ctx, answerWait)
		defer cancel()
		active, voters, err = survey.AwaitVoters(bounded, c.witness(), first,
			func(active, voters []int32) bool { return len(active) == len(voters) })
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, context.DeadlineExceeded), kerr.IsRetriable(err), err == nil && len(active) <= len(voters)/2:
		c.noQuorum = true
		return []Finding{{Critical, "no-quorum",
			fmt.Sprintf("Broker %d finds no active controller, so no leader, ISR, topic or setting can change.", c.running[0]),
			`Start the controllers that are down, until most voters run and reach each other. ` +
				`If most have lost their metadata, see "klamm quorum recover --help".`}}, nil
	case err != nil:
		return nil, err
	}
	var findings []Finding
	for _, voter := range voters {
		if !slices.Contains(active, voter) {
			findings = append(findings, Finding{Warning, "voter-down",
				fmt.Sprintf("Controller %d is down or behind. The quorum has %d of its %d voters, and needs %d.",
					voter, len(active), len(voters), len(voters)/2+1),
				`Start it, and stop no other node unless "klamm cluster can-stop" allows it.`})
		}
	}
	return findings, nil
}
