package peer

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

// Controller is the active controller, as brokers see it. A call returns once all that its answer rests on is
// committed. After an error the change may or may not have been made; errors.As finds the *kerr.Error for clients.
// A controller that is not active answers with a *NotActive. The callee may keep its arguments, and neither side
// changes what it has passed to the other.
// A new call also needs a method in methods.go, and its place in the handlers there.
type Controller interface {
	// RegisterBroker starts a new run of a broker, fenced. INCONSISTENT_CLUSTER_ID, UNSUPPORTED_VERSION and
	// INVALID_REGISTRATION are final; DUPLICATE_BROKER_REGISTRATION lasts until the other run's session has ended.
	RegisterBroker(ctx context.Context, broker Registration) (Registered, error)
	// Heartbeat goes to every voter, and those that are not active answer it too. From the active one,
	// STALE_BROKER_EPOCH means that a later run has replaced this one, and BROKER_ID_NOT_REGISTERED that the cluster
	// has forgotten it.
	Heartbeat(ctx context.Context, beat Heartbeat) (HeartbeatReply, error)
	// FetchMetadata waits until there is committed metadata beyond an index.
	FetchMetadata(ctx context.Context, after uint64) (Update, error)
	// AllocateProducerIDs gives the current run of a broker ids that nobody else has had or will have.
	AllocateProducerIDs(ctx context.Context, broker int32, epoch int64) (ProducerIDs, error)
	// AlterPartitions changes ISRs. The error of a result is a definite refusal, which also holds for every earlier
	// copy of the request; an error of the call is not.
	AlterPartitions(ctx context.Context, leader Run, changes []ISRChange) (Reply, error)
	// ReportLogs is sent at once and then every second, for each failed log that is not yet listed as offline, for
	// each damaged or repaired one, and for each of the broker's partitions that has no leader.
	ReportLogs(ctx context.Context, broker Run, reports []LogReport) (ReportReply, error)

	CreateTopics(ctx context.Context, topics []NewTopic, validateOnly bool) (Reply, error)
	CreatePartitions(ctx context.Context, topics []Growth, validateOnly bool) (Reply, error)
	DeleteTopics(ctx context.Context, topics []TopicRef) (Reply, error)
	AlterConfigs(ctx context.Context, resources []Alteration, validateOnly bool) (Reply, error)

	// ElectLeaders elects the preferred replica or, if unclean, the best survivor of a partition without a leader.
	// A partition that needs no election gets ELECTION_NOT_NEEDED.
	ElectLeaders(ctx context.Context, partitions []TopicPartition, unclean bool) (Reply, error)
	// Reassign starts, replaces or cancels moves. Those under way are in the image, as Adding and Removing.
	Reassign(ctx context.Context, moves []Move, allowFactorChange bool) (Reply, error)

	// The replies of the next three have no results: a refusal is the error of the call.

	UnregisterBroker(ctx context.Context, id int32) (Reply, error)
	UnregisterController(ctx context.Context, id int32) (Reply, error)
	// UpdateFeatures makes all of the updates or none.
	UpdateFeatures(ctx context.Context, updates []FeatureUpdate, validateOnly bool) (Reply, error)
	AddVoter(ctx context.Context, voter Voter) error
	RemoveVoter(ctx context.Context, voter Voter) error

	DescribeQuorum(ctx context.Context) (Quorum, error)

	Security
	Tiering
	Mirrors
}

// NotActive is NOT_CONTROLLER from a controller that has done nothing with the call, so it is safe to try another.
type NotActive struct {
	Leader string // the address of the quorum's leader, or empty if none is known
}

func (e *NotActive) Error() string {
	if e.Leader == "" {
		return "No controller is active: the quorum is electing a leader, or most of its voters are out of reach."
	}
	return "This controller is not the active one; the quorum's leader is at " + e.Leader + "."
}

func (e *NotActive) Unwrap() error { return kerr.NotController }

// An Update is either the entries that follow the index asked for, or a whole image in their place.
type Update struct {
	Entries []Entry
	Image   *meta.Image
}

// Entry is a committed batch of metadata records.
type Entry struct {
	Index uint64
	Batch []byte
}

// ProducerIDs is the ids from First up to, but not including, End.
type ProducerIDs struct {
	First, End int64
}

// Default asks for the cluster's default number of partitions or replicas.
const Default = -1

// NewTopic asks for a topic, by its size or by the replicas of each partition.
type NewTopic struct {
	Name              string
	Partitions        int32 // Default, if there are assignments
	ReplicationFactor int16 // Default, if there are assignments
	Assignments       []Assignment
	Config            []config.Change
	// Automatic says that a client only used the name. It will not be shown why the topic was refused.
	Automatic bool
	// Growing asks for as many replicas as there are brokers up, to at most meta.InternalReplicas, and for more as
	// brokers join. It is for the coordinators' topics. The first release goes by ReplicationFactor instead.
	Growing bool `json:",omitempty" since:"2"`
	// Restored is what partitions begin with, for a topic that is made from the object store.
	Restored map[int32]meta.TierPointer `json:",omitempty" since:"4"`
}

// Assignment places one partition. The first replica leads.
type Assignment struct {
	Partition int32
	Replicas  []int32
}

// Growth asks for more partitions.
type Growth struct {
	Topic    string
	Total    int32
	Replicas [][]int32 // of each new partition; nil leaves it to the controller
}

// TopicRef names a topic by its id or, if that is zero, by its name.
type TopicRef struct {
	ID   uuid.UUID
	Name string
}

// Alteration changes the dynamic settings of one topic, one group, one subscription, one broker or all brokers.
type Alteration struct {
	Scope  config.Scope
	Topic  string // in config.TopicScope
	Broker int32  // in config.NodeScope
	// Group is for config.GroupScope. That must wait for meta.LevelCoordinators: the first release would take it for
	// config.ClusterScope.
	Group string `json:",omitempty" since:"2"`
	// Subscription is for config.SubscriptionScope, which likewise waits for meta.LevelSecurity.
	Subscription string `json:",omitempty" since:"3"`
	Changes      []config.Change
	Replace      bool // drop the settings that Changes does not name
}

// A Reply has a result for each item of a request, in order. An image at Index or later shows them all.
type Reply struct {
	Index   uint64
	Results []Result
}

// Result is the fate of one item.
type Result struct {
	Topic *meta.Topic // that was created or deleted
	Err   error
	ACLs  []meta.ACL  `since:"3"` // that a filter deleted
	Token *meta.Token `since:"3"` // as the call left it
}
