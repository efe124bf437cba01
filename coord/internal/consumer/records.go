package consumer

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// The records are Kafka's, so that tools can read them. A key is its type, the group id and, for some, a name. A
// value is its version, then a struct in the flexible encoding.
type keyType int16

const (
	groupKey      keyType = 3  // ConsumerGroupMetadata
	profileKey    keyType = 5  // ConsumerGroupMemberMetadata
	assignmentKey keyType = 6  // ConsumerGroupTargetAssignmentMetadata
	targetKey     keyType = 7  // ConsumerGroupTargetAssignmentMember
	progressKey   keyType = 8  // ConsumerGroupCurrentMemberAssignment
	patternKey    keyType = 16 // ConsumerGroupRegularExpression

	valueVersion = 0
)

// A keySet says which records of a group or a member are stored.
type keySet uint16

func (set keySet) has(kind keyType) bool { return set&(1<<kind) != 0 }

func (set *keySet) put(kind keyType, stored bool) {
	if *set &^= 1 << kind; stored {
		*set |= 1 << kind
	}
}

func (g *Group) key(kind keyType) []byte {
	return kbin.AppendString(kbin.AppendInt16(nil, int16(kind)), g.id)
}

func (g *Group) namedKey(kind keyType, name string) []byte {
	return kbin.AppendString(g.key(kind), name)
}

func newValue() []byte { return kbin.AppendInt16(make([]byte, 0, 64), valueVersion) }

// A stamp is the value of groupKey and of assignmentKey: an epoch, and a number that goes with it.
type stamp struct {
	epoch int32
	mark  int64
}

func (st stamp) encode() []byte {
	dst := kbin.AppendInt32(newValue(), st.epoch)
	if st.mark == 0 {
		return appendTag(dst, nil)
	}
	return appendTag(dst, kbin.AppendInt64(nil, st.mark))
}

func readStamp(r *kbin.Reader) stamp {
	st := stamp{epoch: r.Int32()}
	readTag(r, func(r *kbin.Reader) { st.mark = r.Int64() })
	return st
}

func (p *profile) encode() []byte {
	dst := kbin.AppendCompactNullableString(newValue(), nullable(p.instanceID))
	dst = kbin.AppendCompactNullableString(dst, nullable(p.rack))
	dst = kbin.AppendCompactString(dst, p.clientID)
	dst = kbin.AppendCompactString(dst, p.host)
	dst = append(dst, p.subscription.encoding...)
	dst = kbin.AppendInt32(dst, p.rebalanceTimeoutMillis)
	dst = kbin.AppendCompactNullableString(dst, nullable(p.assignor))
	return appendTag(dst, p.classic.encode())
}

func (g *Group) readProfile(r *kbin.Reader) profile {
	p := profile{
		instanceID:             text(r.CompactNullableString()),
		rack:                   text(r.CompactNullableString()),
		clientID:               r.CompactString(),
		host:                   r.CompactString(),
		subscription:           g.subscribe(readStrings(r), text(r.CompactNullableString())),
		rebalanceTimeoutMillis: r.Int32(),
		assignor:               text(r.CompactNullableString()),
	}
	readTag(r, func(r *kbin.Reader) { p.classic = readClassicProfile(r) })
	return p
}

// encode starts with whether there is a profile: Kafka writes this tagged field even when it is null.
func (c *classicProfile) encode() []byte {
	dst := kbin.AppendBool(nil, c != nil)
	if c == nil {
		return dst
	}
	dst = kbin.AppendCompactArrayLen(kbin.AppendInt32(dst, c.sessionTimeoutMillis), len(c.protocols))
	for _, p := range c.protocols {
		dst = appendTag(kbin.AppendCompactBytes(kbin.AppendCompactString(dst, p.name), p.metadata), nil)
	}
	return appendTag(dst, nil)
}

func readClassicProfile(r *kbin.Reader) *classicProfile {
	if !r.Bool() {
		return nil
	}
	c := &classicProfile{sessionTimeoutMillis: r.Int32()}
	for range r.CompactArrayLen() {
		c.protocols = append(c.protocols, protocol{r.CompactString(), bytes.Clone(r.CompactBytes())})
		skipTags(r)
	}
	skipTags(r)
	return c
}

func encodeTarget(target claims) []byte {
	return appendTag(appendClaims(newValue(), target, false), nil)
}

func readTarget(r *kbin.Reader) claims {
	target := readClaims(r, 0)
	skipTags(r)
	return target
}

func (p *progress) encode() []byte {
	dst := kbin.AppendInt32(kbin.AppendInt32(newValue(), p.epoch), p.previousEpoch)
	dst = kbin.AppendInt8(dst, int8(p.state))
	return appendTag(appendClaims(appendClaims(dst, p.assigned, true), p.revoking, true), nil)
}

func readProgress(r *kbin.Reader) progress {
	p := progress{epoch: r.Int32(), previousEpoch: r.Int32(), state: memberState(r.Int8())}
	p.assigned, p.revoking = readClaims(r, max(p.epoch, 0)), readClaims(r, max(p.epoch, 0))
	skipTags(r)
	return p
}

func appendClaims(dst []byte, all claims, withEpochs bool) []byte {
	topics := 0
	for range all.byTopic() {
		topics++
	}
	dst = kbin.AppendCompactArrayLen(dst, topics)
	for topic, ofTopic := range all.byTopic() {
		dst = kbin.AppendCompactArrayLen(kbin.AppendUuid(dst, topic), len(ofTopic))
		for _, c := range ofTopic {
			dst = kbin.AppendInt32(dst, c.index)
		}
		var epochs []byte
		if withEpochs {
			epochs = kbin.AppendCompactArrayLen(nil, len(ofTopic))
			for _, c := range ofTopic {
				epochs = kbin.AppendInt32(epochs, c.since)
			}
		}
		dst = appendTag(dst, epochs)
	}
	return dst
}

// readClaims dates claims from since, where the record does not say.
func readClaims(r *kbin.Reader, since int32) claims {
	var all claims
	for range r.CompactArrayLen() {
		topic, first := r.Uuid(), len(all)
		for range r.CompactArrayLen() {
			all = append(all, claim{partition{topic, r.Int32()}, since})
		}
		readTag(r, func(r *kbin.Reader) {
			if ofTopic := all[first:]; int(r.CompactArrayLen()) == len(ofTopic) {
				for i := range ofTopic {
					ofTopic[i].since = r.Int32()
				}
			}
		})
	}
	return all.sorted()
}

// A resolution is the value of patternKey: the topics that matched, and in which metadata and when they did.
type resolution struct {
	topics            []string
	version, atMillis int64
}

func (res resolution) encode() []byte {
	dst := appendStrings(newValue(), res.topics)
	return appendTag(kbin.AppendInt64(kbin.AppendInt64(dst, res.version), res.atMillis), nil)
}

func readResolution(r *kbin.Reader) resolution {
	res := resolution{readStrings(r), r.Int64(), r.Int64()}
	slices.Sort(res.topics)
	skipTags(r)
	return res
}

func appendStrings(dst []byte, all []string) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(all))
	for _, s := range all {
		dst = kbin.AppendCompactString(dst, s)
	}
	return dst
}

func readStrings(r *kbin.Reader) []string {
	var all []string
	for range r.CompactArrayLen() {
		all = append(all, r.CompactString())
	}
	return all
}

// appendTag ends a struct with its tagged field 0, or with none if that is nil. No record has any other.
func appendTag(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0)
	}
	return append(kbin.AppendUvarint(append(dst, 1, 0), uint32(len(field))), field...)
}

// readTag reads the tagged fields that end a struct, and hands field 0 to read.
func readTag(r *kbin.Reader, read func(*kbin.Reader)) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		tag, field := r.Uvarint(), kbin.Reader{Src: r.Span(int(r.Uvarint()))}
		if tag != 0 {
			continue
		}
		if read(&field); !field.Ok() {
			*r = field
		}
	}
}

func skipTags(r *kbin.Reader) { readTag(r, func(*kbin.Reader) {}) }
