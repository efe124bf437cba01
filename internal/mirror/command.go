package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// Tag is the tagged field of DescribeCluster that carries a Command, and its Reply, as JSON. Clients' libraries send
// no API that they do not know.
const Tag = 0x4b01

// Verb is what a Command asks for.
type Verb string

// The verbs. Describe needs Describe on the cluster, and the others Alter.
const (
	Describe Verb = "describe"
	Start    Verb = "start"
	Stop     Verb = "stop"
	Promote  Verb = "promote"
	Delete   Verb = "delete"
)

// Command is an operator's request about one mirror. Describe with no name is about all.
type Command struct {
	Verb          Verb   `json:"verb"`
	Name          string `json:"name"`
	TimeoutMillis int64  `json:"timeoutMs"`

	// Start keeps what is left out of these, if the mirror exists. A login always comes with the addresses, so that
	// nobody can have a stored password sent elsewhere.
	Source         *Source `json:"source,omitempty"`
	Include        *string `json:"include,omitempty"`
	Exclude        *string `json:"exclude,omitempty"`
	BytesPerSecond *int64  `json:"bytesPerSecond,omitempty"`
	RefreshMillis  *int64  `json:"refreshMs,omitempty"`

	// Promote with no topics takes them all, and ends the mirror.
	Topics []string `json:"topics,omitempty"`
	Force  bool     `json:"force,omitempty"`
}

// Source is how to reach the other cluster.
type Source struct {
	Bootstrap []string `json:"bootstrap"`
	Login     Login    `json:"login"`
}

// Reply is the answer to a Command.
type Reply struct {
	Code    int16    `json:"code"`
	Message *string  `json:"message"`
	Mirrors []Status `json:"mirrors"`
}

// Status is a mirror as a command has left it.
type Status struct {
	Name            string   `json:"name"`
	State           State    `json:"state"`
	Source          []string `json:"source"`
	SourceClusterID string   `json:"sourceClusterId"`
	Include         string   `json:"include"`
	Exclude         string   `json:"exclude"`
	BytesPerSecond  int64    `json:"bytesPerSecond"`
	// Lag is the sum of the partitions', or Unknown.
	Lag int64 `json:"lag"`
	// Ready says that nothing stood in the way of a promotion.
	Ready      bool              `json:"ready"`
	Partitions []PartitionStatus `json:"partitions"`
	// Promoted is the topics that this command has made writable.
	Promoted []string `json:"promoted"`
	// Problems stand in the way of a promotion, and Notes say what else is not copied.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
	// MissingUsers is the source's SCRAM credentials that this cluster lacks. No cluster gives out their keys.
	MissingUsers []User `json:"missingUsers"`
}

// State is what a mirror does.
type State string

// The states.
const (
	Running State = "running"
	Stopped State = "stopped"
	Ended   State = "ended"
)

// Unknown stands for an offset or a lag that could not be found out.
const Unknown = -1

// Copying is the obstacle of a partition that only has lag.
const Copying = "it is being copied"

// The other obstacles, and the one problem, that a sound mirror has at times.
const (
	notCommitted    = "the replicas here are not in sync"
	notCompared     = "it has not been compared with the source's leader yet"
	transactionOpen = "a transaction is open"
	notReadYet      = "The source's topics, ACLs and groups have not been read yet."
)

// Faults lists what a running mirror fails to copy. It leaves out what only waits.
func (s *Status) Faults() (faults []string) {
	if s.State != Running {
		return nil
	}
	for _, p := range s.Partitions {
		if !slices.Contains([]string{"", Copying, notCommitted, notCompared, transactionOpen}, p.Obstacle) {
			faults = append(faults, fmt.Sprintf("%s-%d: %s", p.Topic, p.Partition, p.Obstacle))
		}
	}
	return slices.DeleteFunc(append(faults, s.Problems...), func(fault string) bool { return fault == notReadYet })
}

// PartitionStatus is how far a partition has been copied.
type PartitionStatus struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// SourceEnd and End are the high watermarks there and here.
	SourceEnd int64 `json:"sourceEnd"`
	End       int64 `json:"end"`
	Lag       int64 `json:"lag"`
	// Obstacle says why the partition could not be promoted, unless it could.
	Obstacle string `json:"obstacle"`
}

// User is one SCRAM credential.
type User struct {
	Name      string `json:"name"`
	Mechanism string `json:"mechanism"`
}

// ErrNoMirrors is the failure of a broker that ignores a Command.
var ErrNoMirrors = errors.New("this broker has no mirrors: it is not Klamm's, or of an older release")

// Send gives a command to a cluster, with as much time as the context has.
func Send(ctx context.Context, cluster kmsg.Requestor, command Command) ([]Status, error) {
	if deadline, set := ctx.Deadline(); set {
		command.TimeoutMillis = (time.Until(deadline) * 9 / 10).Milliseconds() // the rest is for the reply
	}
	encoded, err := json.Marshal(command)
	if err != nil {
		return nil, err
	}
	request := kmsg.NewPtrDescribeClusterRequest()
	request.UnknownTags.Set(Tag, encoded)
	response, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if encoded = Tagged(&response.UnknownTags); encoded == nil {
		return nil, ErrNoMirrors
	}
	var reply Reply
	if err := json.Unmarshal(encoded, &reply); err != nil || reply.Message == nil {
		return reply.Mirrors, err
	}
	return nil, &wire.Error{Code: kerr.TypedErrorForCode(reply.Code), Message: *reply.Message}
}

// Tagged returns what Tag carries, or nil.
func Tagged(tags *kmsg.Tags) (value []byte) {
	tags.Each(func(tag uint32, content []byte) {
		if tag == Tag {
			value = content
		}
	})
	return value
}
