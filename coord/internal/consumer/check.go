package consumer

import (
	"cmp"
	"errors"
	"math"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	maxMembers           = 100_000       // whatever group.consumer.max.size says
	maxString            = math.MaxInt16 // bytes of an id, a name or a pattern: what a record can hold
	maxSubscribedNames   = 100_000
	maxSubscriptionBytes = 8 << 20   // of one member's topic names, or of its classic protocols' metadata
	maxProtocols         = 100       // of one classic member
	maxOwnedPartitions   = 2_000_000 // in one heartbeat
	maxPatternSize       = 40_000    // characters and operators, with counted repetitions written out
	// maxMatchSteps bounds the work of matching a pattern against every topic, which takes a second or two at most.
	maxMatchSteps = 200_000_000
	// A pattern of no more instructions than this is not tried out: it is cheap for any one name.
	maxUntriedInstructions = 64
)

// unchanged stands for the rebalance timeout in a heartbeat that leaves it out.
const unchanged = -1

// CheckHeartbeat returns what is wrong with a request whatever the state of its group.
func CheckHeartbeat(settings *config.Settings, image *meta.Image, req *kmsg.ConsumerGroupHeartbeatRequest) error {
	if !settings.Broker.Groups.ConsumerProtocol {
		return wire.Errorf(kerr.UnsupportedVersion,
			"The consumer protocol is not among group.coordinator.rebalance.protocols; use group.protocol=classic.")
	}
	if err := cmp.Or(checkIDs(req), checkEpoch(req)); err != nil {
		return err
	}
	if assignors := settings.Broker.Groups.Assignors; req.ServerAssignor != nil &&
		!slices.Contains(assignors, *req.ServerAssignor) {
		return wire.Errorf(kerr.UnsupportedAssignor, "ServerAssignor %.255q is not supported. Supported assignors: %s.",
			*req.ServerAssignor, strings.Join(assignors, ", "))
	}
	if err := cmp.Or(checkNames(req.SubscribedTopicNames), checkOwned(req.Topics)); err != nil {
		return err
	}
	expression := text(req.SubscribedTopicRegex)
	if err := checkPattern(expression); err != nil || expression == "" || req.MemberEpoch < joinEpoch {
		return err
	}
	return checkMatchCost(expression, image)
}

func invalid(format string, args ...any) error {
	return wire.Errorf(kerr.InvalidRequest, format, args...)
}

func checkIDs(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	memberID := &req.MemberID
	if req.Version == 0 && req.MemberEpoch == joinEpoch && req.MemberID == "" {
		memberID = nil // the broker makes one up; from version 1 the client does (KIP-1082)
	}
	for _, field := range []struct {
		name  string
		value *string
	}{{"MemberId", memberID}, {"GroupId", &req.Group}, {"InstanceId", req.InstanceID}, {"RackId", req.RackID}} {
		switch {
		case field.value == nil:
		case strings.TrimSpace(*field.value) == "":
			return invalid("%s can't be empty.", field.name)
		case len(*field.value) > maxString:
			return invalid("%s has %d bytes; the limit is %d.", field.name, len(*field.value), maxString)
		}
	}
	return nil
}

func checkEpoch(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	switch {
	case req.MemberEpoch < awayEpoch:
		return invalid("MemberEpoch %d is invalid.", req.MemberEpoch)
	case req.MemberEpoch == awayEpoch && req.InstanceID == nil:
		return invalid("InstanceId can't be null when leaving with epoch %d.", awayEpoch)
	case req.MemberEpoch != joinEpoch:
		return nil
	case req.RebalanceTimeoutMillis == unchanged:
		return invalid("RebalanceTimeoutMs must be provided in first request.")
	case req.Topics == nil || len(req.Topics) > 0:
		return invalid("TopicPartitions must be empty when (re-)joining.")
	case req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		return invalid("Either SubscribedTopicNames or SubscribedTopicRegex must be non-null when (re-)joining.")
	}
	return nil
}

func checkNames(names []string) error {
	size := 0
	for _, name := range names {
		if size += len(name); len(name) > maxString {
			return invalid("A topic name has %d bytes; the limit is %d.", len(name), maxString)
		}
	}
	if len(names) > maxSubscribedNames || size > maxSubscriptionBytes {
		return invalid("The subscription has %d topic names in %d bytes; the limits are %d and %d.",
			len(names), size, maxSubscribedNames, maxSubscriptionBytes)
	}
	return nil
}

func checkOwned(topics []kmsg.ConsumerGroupHeartbeatRequestTopic) error {
	owned := 0
	for _, topic := range topics {
		owned += len(topic.Partitions)
	}
	if owned > maxOwnedPartitions {
		return invalid("TopicPartitions lists %d partitions; the limit is %d.", owned, maxOwnedPartitions)
	}
	return nil
}

func checkPattern(expression string) error {
	if expression == "" {
		return nil
	}
	if len(expression) > maxString {
		return wire.Errorf(kerr.InvalidRegularExpression, "SubscribedTopicRegex has %d bytes; the limit is %d.",
			len(expression), maxString)
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if problem, failed := errors.AsType[*syntax.Error](err); failed {
		return wire.Errorf(kerr.InvalidRegularExpression,
			"SubscribedTopicRegex %.255q is not a valid RE2 regular expression: %s.", expression, problem.Code)
	}
	if size := patternSize(parsed); size > maxPatternSize {
		return wire.Errorf(kerr.InvalidRegularExpression,
			"SubscribedTopicRegex has %d parts with its repetitions written out; the limit is %d.",
			size, maxPatternSize)
	}
	return nil
}

// checkMatchCost tries a pattern out before a step does, which holds up every group of its partition.
func checkMatchCost(expression string, image *meta.Image) error {
	m := newMatcher(expression)
	if len(m.program.Inst) <= maxUntriedInstructions {
		return nil
	}
	for topic := range image.Topics() {
		if m.matches(topic.Name); m.steps > maxMatchSteps {
			return wire.Errorf(kerr.InvalidRegularExpression,
				"SubscribedTopicRegex takes over %d steps to match against the cluster's topics. Simplify it.",
				maxMatchSteps)
		}
	}
	return nil
}

// patternSize estimates the length of the compiled program, and so the cost of a match, without compiling.
func patternSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += patternSize(sub)
	}
	return size * max(1, re.Min, re.Max)
}
