package peer

import (
	"context"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// Local is a controller in this process, active or not.
type Local interface {
	Controller
	Active() bool
	ClusterID() string
	// FetchCommitted is FetchMetadata for a controller that need not be active, and so may lag.
	FetchCommitted(ctx context.Context, after uint64) (Update, error)
}

// A method is one call of the control protocol, for both ends of a connection.
type method[Args, Result any] struct {
	name   string
	traits traits
	invoke func(Local, context.Context, Args) (Result, error)
}

type traits uint8

const (
	// repeatable calls may be sent again when their answer is lost. Of any other, a second copy could be refused
	// because the first was carried out.
	repeatable traits = 1 << iota
	// forwarded calls are made for clients, who decide how many there are.
	forwarded
)

// serve is how a server, which does not know the types, runs a method.
func (m method[Args, Result]) serve(ctx context.Context, local Local, encoded []byte) (any, error) {
	var args Args
	if err := json.Unmarshal(encoded, &args); err != nil {
		return nil, wire.Errorf(kerr.InvalidRequest, "The arguments of %s cannot be read: %v.", m.name, err)
	}
	return m.invoke(local, ctx, args)
}

type (
	none struct{}

	fromRun[Item any] struct {
		Run   Run
		Items []Item
	}
	// flagged is a list and one choice, such as to validate only.
	flagged[Item any] struct {
		Items []Item
		Flag  bool
	}
)

func withFlag[Item any](
	name string, invoke func(Local, context.Context, []Item, bool) (Reply, error),
) method[flagged[Item], Reply] {
	return method[flagged[Item], Reply]{name, forwarded,
		func(c Local, ctx context.Context, args flagged[Item]) (Reply, error) {
			return invoke(c, ctx, args.Items, args.Flag)
		}}
}

func ofVoter(name string, invoke func(Local, context.Context, Voter) error) method[Voter, none] {
	return method[Voter, none]{name, forwarded,
		func(c Local, ctx context.Context, voter Voter) (none, error) { return none{}, invoke(c, ctx, voter) }}
}

var (
	identify = method[none, string]{"Identify", repeatable,
		func(c Local, ctx context.Context, _ none) (string, error) {
			_, err := c.DescribeQuorum(ctx) // which only the active controller answers
			return c.ClusterID(), err
		}}
	registerBroker      = method[Registration, Registered]{"RegisterBroker", repeatable, Local.RegisterBroker}
	heartbeat           = method[Heartbeat, HeartbeatReply]{"Heartbeat", repeatable, Local.Heartbeat}
	fetchMetadata       = method[uint64, Update]{"FetchMetadata", repeatable, Local.FetchMetadata}
	fetchCommitted      = method[uint64, Update]{"FetchCommitted", repeatable, Local.FetchCommitted}
	allocateProducerIDs = method[Run, ProducerIDs]{"AllocateProducerIDs", repeatable,
		func(c Local, ctx context.Context, run Run) (ProducerIDs, error) {
			return c.AllocateProducerIDs(ctx, run.ID, run.Epoch)
		}}
	alterPartitions = method[fromRun[ISRChange], Reply]{"AlterPartitions", 0,
		func(c Local, ctx context.Context, args fromRun[ISRChange]) (Reply, error) {
			return c.AlterPartitions(ctx, args.Run, args.Items)
		}}
	reportLogs = method[fromRun[LogReport], ReportReply]{"ReportLogs", repeatable,
		func(c Local, ctx context.Context, args fromRun[LogReport]) (ReportReply, error) {
			return c.ReportLogs(ctx, args.Run, args.Items)
		}}
	commitTier = method[TierCommit, Reply]{"CommitTier", repeatable, Local.CommitTier}

	createTopics         = withFlag("CreateTopics", Local.CreateTopics)
	createPartitions     = withFlag("CreatePartitions", Local.CreatePartitions)
	deleteTopics         = method[[]TopicRef, Reply]{"DeleteTopics", forwarded, Local.DeleteTopics}
	alterConfigs         = withFlag("AlterConfigs", Local.AlterConfigs)
	electLeaders         = withFlag("ElectLeaders", Local.ElectLeaders)
	reassign             = withFlag("Reassign", Local.Reassign)
	unregisterBroker     = method[int32, Reply]{"UnregisterBroker", forwarded, Local.UnregisterBroker}
	unregisterController = method[int32, Reply]{"UnregisterController", forwarded, Local.UnregisterController}
	updateFeatures       = withFlag("UpdateFeatures", Local.UpdateFeatures)
	addVoter             = ofVoter("AddVoter", Local.AddVoter)
	removeVoter          = ofVoter("RemoveVoter", Local.RemoveVoter)
	describeQuorum       = method[none, Quorum]{"DescribeQuorum", repeatable | forwarded,
		func(c Local, ctx context.Context, _ none) (Quorum, error) { return c.DescribeQuorum(ctx) }}
)

var handlers = map[string]func(context.Context, Local, []byte) (any, error){
	identify.name:             identify.serve,
	registerBroker.name:       registerBroker.serve,
	heartbeat.name:            heartbeat.serve,
	fetchMetadata.name:        fetchMetadata.serve,
	fetchCommitted.name:       fetchCommitted.serve,
	allocateProducerIDs.name:  allocateProducerIDs.serve,
	alterPartitions.name:      alterPartitions.serve,
	reportLogs.name:           reportLogs.serve,
	commitTier.name:           commitTier.serve,
	createTopics.name:         createTopics.serve,
	createPartitions.name:     createPartitions.serve,
	deleteTopics.name:         deleteTopics.serve,
	alterConfigs.name:         alterConfigs.serve,
	electLeaders.name:         electLeaders.serve,
	reassign.name:             reassign.serve,
	unregisterBroker.name:     unregisterBroker.serve,
	unregisterController.name: unregisterController.serve,
	updateFeatures.name:       updateFeatures.serve,
	addVoter.name:             addVoter.serve,
	removeVoter.name:          removeVoter.serve,
	describeQuorum.name:       describeQuorum.serve,
	createACLs.name:           createACLs.serve,
	deleteACLs.name:           deleteACLs.serve,
	alterCredentials.name:     alterCredentials.serve,
	alterQuotas.name:          alterQuotas.serve,
	createToken.name:          createToken.serve,
	alterToken.name:           alterToken.serve,
	alterMirror.name:          alterMirror.serve,
}
