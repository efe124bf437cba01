// Package epochs is what the kinds of group share in which the broker computes the assignment.
//
// Three epochs drive such a group. The group epoch rises whenever an input of the assignment changes. The assignment
// epoch catches up when a target is computed for every member. Each member's epoch catches up once it has given up what
// is no longer in its target; it receives the rest of its target as others release it.
package epochs

import (
	"hash/fnv"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// Epochs with a special meaning in a heartbeat.
const (
	Join  = 0
	Leave = -1
	Away  = -2 // a static member has stopped, and what it held waits for its successor
)

const (
	// Initial is the epoch of a group without records. It is not Join.
	Initial = 1
	// Unchanged stands for the rebalance timeout in a heartbeat that leaves it out.
	Unchanged = -1
	// MaxString is the bytes of an id or a name: what a record can hold.
	MaxString = math.MaxInt16
	// firstCommitVersion is the first version of OffsetCommit whose reply can tell a member that its epoch is stale.
	firstCommitVersion = 9
)

// CheckIDs refuses an id that is blank or too long. Nil stands for one that is not given.
func CheckIDs(member, group, instance, rack *string) error {
	for _, field := range []struct {
		name  string
		value *string
	}{{"MemberId", member}, {"GroupId", group}, {"InstanceId", instance}, {"RackId", rack}} {
		switch {
		case field.value == nil:
		case strings.TrimSpace(*field.value) == "":
			return wire.Errorf(kerr.InvalidRequest, "%s can't be empty.", field.name)
		case len(*field.value) > MaxString:
			return wire.Errorf(kerr.InvalidRequest, "%s has %d bytes; the limit is %d.", field.name, len(*field.value), MaxString)
		}
	}
	return nil
}

// Check refuses an epoch that a heartbeat cannot have, or that needs a field which it lacks.
func Check(epoch int32, instanceID *string, rebalanceTimeoutMillis int32) error {
	switch {
	case epoch < Away:
		return wire.Errorf(kerr.InvalidRequest, "MemberEpoch %d is invalid.", epoch)
	case epoch == Away && instanceID == nil:
		return wire.Errorf(kerr.InvalidRequest, "InstanceId can't be null when leaving with epoch %d.", Away)
	case epoch == Join && rebalanceTimeoutMillis == Unchanged:
		return wire.Errorf(kerr.InvalidRequest, "RebalanceTimeoutMs must be provided in first request.")
	}
	return nil
}

// A Stamp is the value of a record: an epoch, and a number that goes with it.
type Stamp struct {
	Epoch int32
	Mark  int64
}

// Encode returns the record's value.
func (st Stamp) Encode() []byte {
	dst := kbin.AppendInt32(flex.NewValue(), st.Epoch)
	if st.Mark == 0 {
		return flex.AppendTags(dst)
	}
	return flex.AppendTag(dst, kbin.AppendInt64(nil, st.Mark))
}

// ReadStamp is for flex.Decode.
func ReadStamp(r *kbin.Reader) Stamp {
	st := Stamp{Epoch: r.Int32()}
	flex.ReadTag(r, func(r *kbin.Reader) { st.Mark = r.Int64() })
	return st
}

// HasAged reports whether an assignment, marked with its time in Unix milliseconds, may be computed again (KIP-1263).
func (st Stamp) HasAged(now time.Time, interval time.Duration) bool {
	age := now.Sub(time.UnixMilli(st.Mark))
	return age >= interval || age < 0 // the last coordinator's clock may have been ahead
}

// HashTopics sums up the ids and sizes of distinct topics. It is stored with the group epoch, so that the next
// coordinator can tell whether they have changed.
func HashTopics(image *meta.Image, names iter.Seq[string]) int64 {
	var sum uint64
	for name := range names {
		if topic := image.Topic(name); topic != nil {
			hash := fnv.New64a()
			// The size goes first: as the last input, one topic's growth could cancel another's in the sum.
			_, _ = hash.Write(kbin.AppendUuid(kbin.AppendInt32(nil, int32(len(topic.Partitions))), topic.ID))
			sum += hash.Sum64()
		}
	}
	return int64(sum)
}

// Counts holds no zeros. It comes out right in whatever order compaction leaves the records that change it.
type Counts[K comparable] map[K]int

// Add changes a count.
func (c Counts[K]) Add(key K, delta int) {
	if c[key] += delta; c[key] == 0 {
		delete(c, key)
	}
}
