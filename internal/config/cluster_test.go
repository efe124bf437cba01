package config

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	combined       = "listeners=PLAINTEXT://:9092,C://:9093 controller.listener.names=C "
	controllerOnly = "process.roles=controller listeners=C://:9093 controller.listener.names=C "
	brokerOnly     = "process.roles=broker controller.listener.names=C "
	voters         = "controller.quorum.voters="
	bootstrap      = "controller.quorum.bootstrap.servers="
)

func node(t *testing.T, settings string) *Broker {
	t.Helper()
	return with(t, strings.Fields(settings)...).Broker
}

func TestStaticVoterInBothRoles(t *testing.T) {
	b := node(t, combined+voters+"3@c:1,1@a:19093,2@[::1]:1")
	equal(t, b.Quorum, Quorum{
		Voters:    []Voter{{1, "a:19093"}, {2, "[::1]:1"}, {3, "c:1"}},
		Bootstrap: []string{"a:19093", "[::1]:1", "c:1"}, Listener: "C",
	})
	equal(t, b.ControllerListeners, []Listener{
		plain(Listener{Name: "C", Port: 9093, AdvertisedHost: "a", AdvertisedPort: 19093}),
	})
	b = node(t, combined+voters+"1@a:1,2@b:1 advertised.listeners=C://own:2")
	equal(t, b.ControllerListeners[0].AdvertisedHost, "own")
}

func TestSeparateRoles(t *testing.T) {
	c := node(t, controllerOnly+"listeners=D://:1,C://:2 controller.listener.names=C,D inter.broker.listener.name=X")
	equal(t, []bool{c.IsBroker, c.IsController, c.Quorum.Alone}, []bool{false, true, true})
	equal(t, []string{c.ControllerListeners[0].Name, c.ControllerListeners[1].Name}, []string{"C", "D"})
	equal(t, c.Listeners, nil)
	b := node(t, brokerOnly+bootstrap+"localhost:9093")
	equal(t, []bool{b.IsBroker, b.IsController, b.Quorum.Alone}, []bool{true, false, false})
	equal(t, b.Quorum.Bootstrap, []string{"localhost:9093"})
	equal(t, b.ControllerListeners, nil)
}

// A controller that takes another's address for its own would found a second cluster.
func TestAloneOnlyIfNoOtherNodeIsNamed(t *testing.T) {
	const bound = combined + "listeners=PLAINTEXT://:9092,C://127.0.0.2:9093 "
	for settings, want := range map[string]bool{
		combined:                              true,
		combined + voters + "1@anywhere:9093": true,
		combined + bootstrap + "localhost:9093,127.0.0.1:9093," + hostname(t) + ".example:9093": true,
		combined + bootstrap + "own:1 advertised.listeners=C://OWN:1":                           true,
		bound + bootstrap + "127.0.0.2:9093":                                                    true,
		bound + bootstrap + "127.0.0.1:9093":                                                    false,
		combined + bootstrap + "localhost:9093,localhost:9095":                                  false,
		combined + bootstrap + "another.invalid:9093":                                           false,
		combined + bootstrap + "shared:9093 advertised.listeners=PLAINTEXT://shared:1":          false,
		combined + bootstrap + "another.invalid:9093 " + voters + "1@a:9093":                    false,
	} {
		if got := node(t, settings).Quorum.Alone; got != want {
			t.Errorf("%s: alone is %t", settings, got)
		}
	}
}

func TestInterBrokerListener(t *testing.T) {
	const mapped = brokerOnly + bootstrap + "c:1 listener.security.protocol.map=A:PLAINTEXT,C:PLAINTEXT "
	equal(t, node(t, mapped+"listeners=A://:1").InterBrokerListener, "A")
	equal(t, node(t, mapped+"listeners=A://:1,PLAINTEXT://:2").InterBrokerListener, "PLAINTEXT")
	equal(t, node(t, mapped+"listeners=PLAINTEXT://:2,A://:1 inter.broker.listener.name=a").InterBrokerListener, "A")
}

func TestClusterRefusals(t *testing.T) {
	const protocols = "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,A:PLAINTEXT,B:PLAINTEXT,"
	for _, c := range [][2]string{
		{"process.roles=", "want broker, controller or broker,controller"},
		{brokerOnly, "a broker needs controllers"},
		{brokerOnly + voters + "1@a:1", "node.id 1, which lacks the controller role"},
		{brokerOnly + voters + "2@a:1 listeners=PLAINTEXT://:1,C://:2", "C is in controller.listener.names, but"},
		{brokerOnly + voters + "2@a:1 listeners=A://:1,B://:2 " + protocols + "C:PLAINTEXT", "inter.broker.listener.name="},
		{controllerOnly + "listeners=C://:1,PLAINTEXT://:2", "PLAINTEXT is for clients"},
		{controllerOnly + "controller.listener.names=C,D", "D is not in listeners"},
		{voters + "1@a:1,2@b:1", "on which other nodes reach this controller"},
		{combined + voters + "2@b:1", "node.id 1 has the controller role"},
		{combined + voters + "1@a:1,1@b:1", "1@b:1 repeats"},
		{combined + voters + "1@a:1,2@a:1", "2@a:1 repeats"},
		{combined + voters + "a:1", "id@host:port"},
		{combined + protocols + "C:SASL_PLAINTEXT", "GSSAPI, which is in sasl.enabled.mechanisms, needs"},
		{combined + protocols, "add C:PLAINTEXT"},
		{combined + "inter.broker.listener.name=C", "that is not in controller.listener.names"},
		{"listeners=PLAINTEXT://:1,SSL://:2 controller.listener.names=SSL", "want a key store"},
		{"broker.session.timeout.ms=499", "want at least 500"},
		{"klamm.heartbeat.interval.ms=1000", `klamm.fast.failover.silence.ms="1500": want at least 2000`},
		{"replica.selector.class=com.example.Selector", "RackAwareReplicaSelector"},
		{"log.dirs=/a cordoned.log.dirs=/b", `"/b" is not one of this broker's log directories`},
		{"log.dirs=/a cordoned.log.dirs=/a,*", "want * or"},
	} {
		_, err := Load(Input{Overrides: strings.Fields(c[0])})
		wantError(t, err, c[1])
	}
}

func TestReplicationSettings(t *testing.T) {
	equal(t, node(t, "replica.lag.time.max.ms=1000").Replication.StallTime, time.Second)
	equal(t, node(t, "klamm.replica.stall.ms=0").Replication.StallTime, 30*time.Second)
	slow := node(t, "klamm.fast.failover.enable=false klamm.heartbeat.interval.ms=2000")
	equal(t, slow.Replication.StallTime, 30*time.Second)
	equal(t, node(t, "replica.selector.class="+rackAwareSelector).Replication.RackAwareReads, true)

	s := with(t).WithDynamic(pairs{"leader.replication.throttled.rate": "1"},
		pairs{"follower.replication.throttled.rate": "2", "replica.alter.log.dirs.io.max.bytes.per.second": "3"})
	r := s.Broker.Replication
	equal(t, []int64{r.LeaderRate, r.FollowerRate, r.MoveRate}, []int64{1, 2, 3})
	equal(t, s.WithDynamic(nil, nil).Broker.Replication.LeaderRate, math.MaxInt64)

	topic := s.Topic(pairs{
		"leader.replication.throttled.replicas": "0:1, 2:3", "follower.replication.throttled.replicas": "*",
		"unclean.leader.election.enable": "true",
	})
	equal(t, []bool{topic.LeaderThrottled.Contains(2, 3), topic.LeaderThrottled.Contains(0, 3)}, []bool{true, false})
	equal(t, []bool{topic.FollowerThrottled.Contains(7, 7), topic.UncleanElection}, []bool{true, true})
}

func TestCordonedDirectories(t *testing.T) {
	s := with(t, "log.dirs=/a,/b", "cordoned.log.dirs=/b/")
	equal(t, s.Broker.CordonedDirs, []string{"/b"})
	equal(t, s.WithDynamic(nil, pairs{cordonedKey: "*"}).Broker.CordonedDirs, []string{"/a", "/b"})
	equal(t, s.WithDynamic(nil, pairs{cordonedKey: "/gone"}).Broker.CordonedDirs, nil)

	equal(t, s.checkOwn([]Change{edit(Set, cordonedKey+"= *"), edit(Subtract, cordonedKey+"=/gone")}), nil)
	err := s.checkOwn([]Change{edit(Append, cordonedKey+"=/c")})
	wantError(t, err, `"/c" is not one of`)
	equal(t, errors.Is(err, kerr.InvalidRequest), true)
}

func TestSettingsOfOneScope(t *testing.T) {
	_, err := with(t).Alter(ClusterScope, nil, []Change{edit(Set, cordonedKey+"=*")})
	wantError(t, err, "set it for one broker")
	_, err = with(t).Alter(NodeScope, nil, []Change{edit(Set, "min.insync.replicas=2")})
	wantError(t, err, "cannot differ between brokers")
}
