// Package peer declares the calls that one role of a cluster makes to another.
package peer

import (
	"context"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

// Controller is the active controller, as brokers see it. A call returns once all that its answer rests on is
// committed. After an error the change may or may not have been made; errors.As finds the *kerr.Error for clients.
// The callee may keep its arguments, and neither side changes what it has passed to the other.
type Controller interface {
	// RegisterBroker starts a new run of a broker, and a new leader epoch in each partition that it leads.
	RegisterBroker(ctx context.Context, broker Registration) (Registered, error)
	// FetchMetadata waits until there is committed metadata beyond an index.
	FetchMetadata(ctx context.Context, after uint64) (Update, error)
	// AllocateProducerIDs gives the current run of a broker ids that nobody else has had or will have.
	AllocateProducerIDs(ctx context.Context, broker int32, epoch int64) (ProducerIDs, error)

	CreateTopics(ctx context.Context, topics []NewTopic, validateOnly bool) (Reply, error)
	CreatePartitions(ctx context.Context, topics []Growth, validateOnly bool) (Reply, error)
	DeleteTopics(ctx context.Context, topics []TopicRef) (Reply, error)
	AlterConfigs(ctx context.Context, resources []Alteration, validateOnly bool) (Reply, error)
}

// Registration is what a starting broker says of itself.
type Registration struct {
	ID        int32
	Rack      string
	Endpoints []meta.Endpoint
}

// Registered is the epoch of a broker's new run, and an index by which the log holds it.
type Registered struct {
	Epoch int64
	Index uint64
}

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

// Alteration changes the dynamic settings of one topic, one broker or all brokers.
type Alteration struct {
	Scope   config.Scope
	Topic   string // in config.TopicScope
	Broker  int32  // in config.NodeScope
	Changes []config.Change
	Replace bool // drop the settings that Changes does not name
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
}
