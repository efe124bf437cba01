package access_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/node/nodetest"
	"github.com/klamm-io/klamm/internal/peer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startOpen starts a node on which anyone may use whatever has no ACL.
func startOpen(t *testing.T) (address string, client *kgo.Client) {
	node := nodetest.Start(t, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found=true", "offsets.topic.num.partitions=1", "group.consumer.assignment.interval.ms=0")
	client, err := kgo.NewClient(kgo.SeedBrokers(node.Address))
	must(t, err)
	t.Cleanup(client.Close)
	return node.Address, client
}

func TestRegularExpressionMatchesOnlyWhatItsMemberMayDescribe(t *testing.T) {
	_, client := startOpen(t)
	admin, names := kadm.NewClient(client), map[[16]byte]string{}
	create := func(name string) {
		created, err := admin.CreateTopic(t.Context(), 1, 1, nil, name)
		must(t, err)
		names[created.ID] = name
	}
	hiding := kadm.NewACLs().Deny("User:ANONYMOUS").DenyHosts("*").Operations(kadm.OpDescribe).
		Topics("t-hidden").ResourcePatternType(kadm.ACLPatternPrefixed)
	everything := kadm.NewACLs().Allow("User:*").AllowHosts("*").Operations(kadm.OpAll).
		Topics("*").ResourcePatternType(kadm.ACLPatternLiteral)
	for _, acls := range []*kadm.ACLBuilder{hiding, everything} {
		_, err := admin.CreateACLs(t.Context(), acls)
		must(t, err)
	}
	beat := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: "g", MemberID: "m", RebalanceTimeoutMillis: 60_000, SubscribedTopicRegex: new("t-.*"),
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	comesToHave := func(want ...string) {
		t.Helper()
		nodetest.Eventually(t, func() error {
			reply, err := beat.RequestWith(t.Context(), client)
			if must(t, err); reply.ErrorCode != 0 {
				return kerr.ErrorForCode(reply.ErrorCode)
			}
			var got []string
			beat.MemberEpoch, beat.Topics = reply.MemberEpoch, beat.Topics[:0]
			for _, topic := range reply.Assignment.Topics {
				if got = append(got, names[topic.TopicID]); !slices.Contains(want, names[topic.TopicID]) {
					t.Fatalf("%s was assigned", names[topic.TopicID])
				}
				beat.Topics = append(beat.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
			}
			if len(got) < len(want) {
				return fmt.Errorf("got only %v of %v", got, want)
			}
			return nil
		})
	}
	create("t-hidden")
	create("t-one")
	comesToHave("t-one")
	create("t-hidden-later")
	create("t-two")
	comesToHave("t-one", "t-two")
	_, err := admin.DeleteACLs(t.Context(), hiding)
	must(t, err)
	comesToHave("t-one", "t-two", "t-hidden", "t-hidden-later")
}

func TestPeerNeedsClusterActionAsLongAsItStays(t *testing.T) {
	t.Parallel()
	address, client := startOpen(t)
	host := peer.NewHost(peer.TCP{}, 7, slog.New(slog.DiscardHandler))
	admitted, err := host.Dial(t.Context(), peer.NoNode, address, peer.ForBrokerCalls)
	must(t, err)
	defer func() { _ = admitted.Close() }()
	_, err = kadm.NewClient(client).CreateACLs(t.Context(), kadm.NewACLs().Allow("User:*").AllowHosts("*").
		Operations(kadm.OpAlter).Clusters().ResourcePatternType(kadm.ACLPatternLiteral))
	must(t, err)
	must(t, admitted.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.Copy(io.Discard, admitted); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a peer has kept its connection without the right")
	}
	if _, err := host.Dial(t.Context(), peer.NoNode, address, peer.ForReplication); !errors.Is(err, kerr.ClusterAuthorizationFailed) {
		t.Errorf("got %v", err)
	}
}

func TestMutationsOverTheQuotaAreRefusedButMistakesAreFree(t *testing.T) {
	_, client := startOpen(t)
	_, err := kadm.NewClient(client).AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id"}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "controller_mutation_rate", Value: 0.01}},
	}})
	must(t, err)
	request := kmsg.NewPtrCreateTopicsRequest()
	for i, partitions := range []int32{1 << 30, 3, 1} {
		topic := kmsg.CreateTopicsRequestTopic{Topic: fmt.Sprint("t", i), NumPartitions: partitions, ReplicationFactor: 1}
		request.Topics = append(request.Topics, topic)
	}
	reply, err := request.RequestWith(t.Context(), client)
	must(t, err)
	if got := reply.Topics; got[1].ErrorCode != 0 || got[2].ErrorCode != kerr.ThrottlingQuotaExceeded.Code ||
		reply.ThrottleMillis == 0 {
		t.Errorf("codes %d and %d, throttled for %d ms", got[1].ErrorCode, got[2].ErrorCode, reply.ThrottleMillis)
	}
}
