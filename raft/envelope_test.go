package raft

import (
	"reflect"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

func sealed(t testing.TB, message *pb.Message) []byte {
	t.Helper()
	data, err := (&envelope{From: identity{Member: Member{NodeID: 1, RaftID: 1}}, message: message}).encode()
	must(t, err)
	return data
}

func fromOne(kind pb.MessageType, entries ...*pb.Entry) *pb.Message {
	return &pb.Message{Type: &kind, From: new(uint64(1)), Term: new(uint64(1)), Entries: entries}
}

func TestBadEnvelopesAreRefusedWithTheReason(t *testing.T) {
	knock := sealed(t, nil)
	for want, data := range map[string][]byte{
		"is empty":                            nil,
		"version 2, and this release reads 1": append([]byte{2}, knock[1:]...),
		"bad header":                          knock[:len(knock)-1],
		"bad body":                            append(slices.Clone(knock), 0xff),
		"another sender":                      sealed(t, &pb.Message{From: new(uint64(2)), Term: new(uint64(1))}),
		"not sent between nodes":              sealed(t, fromOne(pb.MsgProp)),
		"out of order":                        sealed(t, fromOne(pb.MsgApp, &pb.Entry{Index: new(uint64(2))})),
		"damaged":                             sealed(t, fromOne(pb.MsgSnap)),
		"entry type 1 is from a later release": sealed(t,
			fromOne(pb.MsgApp, &pb.Entry{Index: new(uint64(1)), Type: pb.EntryConfChange.Enum()})),
	} {
		_, err := parseEnvelope(data)
		wantError(t, err, want)
	}
}

// The header is framed here, since a fuzzer would not get past its checksum.
func FuzzEnvelope(f *testing.F) {
	install := fromOne(pb.MsgSnap)
	install.Snapshot = &pb.Snapshot{Data: readFile(f, history(f, 2), snapshotPath(testDir))}
	for _, message := range []*pb.Message{nil, install, fromOne(pb.MsgApp, &pb.Entry{Index: new(uint64(1))})} {
		header, body, _ := cutFrame(sealed(f, message)[1:])
		f.Add(header, body)
	}
	f.Fuzz(func(t *testing.T, header, body []byte) {
		first, err := parseEnvelope(slices.Concat([]byte{envelopeVersion}, frame(header), body))
		if err != nil {
			return
		}
		data, err := first.encode()
		must(t, err)
		second, err := parseEnvelope(data)
		must(t, err)
		if !reflect.DeepEqual(first.From, second.From) || !proto.Equal(first.message, second.message) {
			t.Fatalf("%+v came back as %+v", first, second)
		}
	})
}
