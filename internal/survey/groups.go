package survey

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// The types of group, as ListGroups spells them.
const (
	Classic  = "classic"
	Consumer = "consumer"
	Share    = "share"
	Streams  = "streams"
)

// Group is what a coordinator says of a group of any type.
type Group struct {
	Name         string   `json:"name"`
	Type         string   `json:"type"`
	ProtocolType string   `json:"protocol_type"`
	State        string   `json:"state"`
	Coordinator  int32    `json:"coordinator"`
	Assignor     string   `json:"assignor"`
	Members      []Member `json:"members"`
}

// Member is one of a group. Only that of a streams group has a Thread.
type Member struct {
	ID         string  `json:"id"`
	InstanceID *string `json:"instance_id"`
	ClientID   string  `json:"client_id"`
	Host       string  `json:"host"`
	*Thread
	Assigned kadm.TopicsSet `json:"-"`
}

// DescribeGroup fails with kerr.GroupIDNotFound if there is no such group.
func DescribeGroup(ctx context.Context, client *kgo.Client, name string) (Group, error) {
	admin := kadm.NewClient(client)
	if group, err := describeClassic(ctx, admin, name); !isAbsent(group, err) {
		return group, err
	}
	coordinator := admin.FindGroupCoordinators(ctx, name)[name]
	if coordinator.Err != nil {
		return Group{}, coordinator.Err
	}
	// franz-go's error for a broker without an API cannot be told from others.
	versions, err := APIVersions(ctx, client.Broker(int(coordinator.NodeID)))
	if err != nil {
		return Group{}, err
	}
	for _, kind := range []struct {
		api      kmsg.Key
		describe func() (Group, error)
	}{
		{kmsg.ConsumerGroupDescribe, func() (Group, error) { return describeConsumer(ctx, admin, name) }},
		{kmsg.ShareGroupDescribe, func() (Group, error) { return describeShare(ctx, admin, name) }},
		{kmsg.StreamsGroupDescribe, func() (Group, error) { return describeStreams(ctx, client, coordinator.NodeID, name) }},
	} {
		if kversion.FromApiVersionsResponse(versions).HasKey(kind.api.Int16()) {
			if group, err := kind.describe(); !isAbsent(group, err) {
				return group, err
			}
		}
	}
	return Group{}, kerr.GroupIDNotFound
}

// isAbsent allows that before Kafka 4.0 a missing group is dead, and that a broker may have a protocol turned off.
func isAbsent(group Group, err error) bool {
	return group.State == "Dead" || errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.UnsupportedVersion)
}

func describeClassic(ctx context.Context, admin *kadm.Client, name string) (Group, error) {
	groups, err := admin.DescribeGroups(ctx, name)
	g := groups[name]
	group := Group{name, Classic, g.ProtocolType, g.State, g.Coordinator.NodeID, g.Protocol, nil}
	for _, m := range g.Members {
		member := Member{ID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.ClientHost}
		if assignment, isConsumer := m.Assigned.AsConsumer(); isConsumer {
			for _, topic := range assignment.Topics {
				member.Assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		group.Members = append(group.Members, member)
	}
	return group, cmp.Or(err, g.Err)
}

func describeConsumer(ctx context.Context, admin *kadm.Client, name string) (Group, error) {
	groups, err := admin.DescribeConsumerGroups(ctx, name)
	g := groups[name]
	group := Group{name, Consumer, Consumer, g.State, g.Coordinator.NodeID, g.AssignorName, nil}
	for _, m := range g.Members {
		group.Members = append(group.Members, Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, nil, m.Assignment})
	}
	return group, cmp.Or(err, g.Err)
}

func describeShare(ctx context.Context, admin *kadm.Client, name string) (Group, error) {
	groups, err := admin.DescribeShareGroups(ctx, name)
	g := groups[name]
	group := Group{name, Share, Share, g.GroupState, g.Coordinator.NodeID, g.Assignor, nil}
	for _, m := range g.Members {
		group.Members = append(group.Members, Member{m.MemberID, nil, m.ClientID, m.ClientHost, nil, m.Assignment})
	}
	return group, cmp.Or(err, g.Err)
}
