package streams

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/wire"
)

// A description is the graph of a topology's nodes, which members send for tools to show (KIP-1331). Kafka hands it to
// a plug-in. Here it is stored with the topology, as an update that names no group or member.
type descriptionUpdate = kmsg.StreamsGroupTopologyDescriptionUpdateRequest

// askPause is how long a member has to send the description before another is asked.
const askPause = 30 * time.Second

// What a reply says of a description that was asked for.
const (
	notStored = iota + 1
	unreadable
	available
)

// CheckDescription returns what is wrong with an update whatever the state of its group.
func CheckDescription(settings *config.Settings, req *descriptionUpdate) error {
	if !settings.Broker.Groups.TopologyDescriptions {
		return wire.Errorf(kerr.UnsupportedVersion,
			"The broker keeps no topology descriptions; see group.streams.topology.description.plugin.class.")
	}
	return epochs.CheckIDs(&req.MemberID, &req.Group, nil, nil)
}

// wantsDescription reports whether to ask a member for the description.
func (g *Group) wantsDescription(s *coord.Step, m *member, version int16) bool {
	if !s.Settings.Broker.Groups.TopologyDescriptions || version < 1 || g.topology.description != nil ||
		m.topologyEpoch != g.topology.epoch || s.Now.Before(g.nextAsk) {
		return false
	}
	g.nextAsk = s.Now.Add(askPause)
	return true
}

// UpdateDescription serves an update that has passed CheckDescription.
func (g *Group) UpdateDescription(s *coord.Step, req *descriptionUpdate) error {
	if _, err := g.find(req.MemberID, nil); err != nil {
		return err
	}
	if req.TopologyEpoch != g.topology.epoch {
		return invalid("Topology epoch %d does not match the group's current topology epoch %d.",
			req.TopologyEpoch, g.topology.epoch)
	}
	description := (&descriptionUpdate{TopologyDescription: req.TopologyDescription}).AppendTo(nil)
	if description == nil || len(description) > maxDescriptionBytes { // kmsg writes no overlong string
		g.nextAsk = s.Now.Add(24 * time.Hour) // every member would send the same
		return wire.Errorf(kerr.StreamsTopologyDescriptionUpdateFailed,
			"A topology description may have %d bytes, and each name in it %d.", maxDescriptionBytes, epochs.MaxString)
	}
	if err := s.Room.CheckGrowth(kerr.StreamsTopologyDescriptionUpdateFailed); err != nil {
		return err
	}
	s.Write(topologyKey.Key(g.id), g.topology.encode(description))
	return nil
}

func (g *Group) description(s *coord.Step) (_ *kmsg.StreamsGroupDescribeResponseGroupTopologyDescription, status int8) {
	if !s.Settings.Broker.Groups.TopologyDescriptions || g.topology == nil || g.topology.description == nil {
		return nil, notStored
	}
	var stored descriptionUpdate
	if stored.ReadFrom(g.topology.description) != nil {
		return nil, unreadable
	}
	return (*kmsg.StreamsGroupDescribeResponseGroupTopologyDescription)(&stored.TopologyDescription), available
}
