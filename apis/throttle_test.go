package apis_test

import (
	"io"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const standardAuthorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// setQuota removes the quota if the rate is 0.
func (c *client) setQuota(user, key string, rate float64) {
	c.Helper()
	request := &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &user}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: rate, Remove: rate == 0}},
	}}}
	wantCode(c, key, ask[*kmsg.AlterClientQuotasResponse](c, request).Entries[0].ErrorCode, nil)
}

func (c *client) allow(user string, operation kmsg.ACLOperation, topic string) {
	c.Helper()
	request := &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, ResourceName: topic,
		Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
	wantCode(c, "CreateAcls", ask[*kmsg.CreateACLsResponse](c, request).Results[0].ErrorCode, nil)
}

func (c *client) revoke(operation kmsg.ACLOperation, topic string) {
	c.Helper()
	request := &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, ResourceName: &topic,
		Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
	equal(c, "ACLs deleted", len(ask[*kmsg.DeleteACLsResponse](c, request).Results[0].MatchingACLs), 1)
}

func (c *client) as(plainToken string) *client {
	c.Helper()
	c.logIn(plainToken)
	return c
}

// timed returns a reply's throttle time, and how long the reply took.
func (c *client) timed(request kmsg.Request) (response kmsg.Response, throttle, took time.Duration) {
	c.Helper()
	began := time.Now()
	response = ask[kmsg.Response](c, request)
	millis, _ := response.(kmsg.ThrottleResponse).Throttle()
	return response, time.Duration(millis) * time.Millisecond, time.Since(began)
}

// silence is for how long the connection's next request waits.
func (c *client) silence() time.Duration {
	c.Helper()
	_, _, took := c.timed(&kmsg.ListGroupsRequest{Version: 4})
	return took
}

func near(t testing.TB, what string, got, want time.Duration) {
	t.Helper()
	if (got - want).Abs() > time.Millisecond {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// withAndWithoutAuthorizer runs a test in a bubble in which alice administers, and everyone may do everything.
func withAndWithoutAuthorizer(t *testing.T, test func(b *bubble, admin *client)) {
	for name, settings := range map[string][]string{
		"no authorizer": nil, "authorizer": {standardAuthorizer, "allow.everyone.if.no.acl.found=true"},
	} {
		t.Run(name, func(t *testing.T) { inBubble(t, settings, func(b *bubble) { test(b, b.connect().as(asAlice)) }) })
	}
}

func TestAProducerOverItsQuotaIsAnsweredAtOnceAndThenMuted(t *testing.T) {
	withAndWithoutAuthorizer(t, func(b *bubble, admin *client) {
		events, bob := admin.create("events", 1), b.connect().as(asBob)
		admin.setQuota("bob", "producer_byte_rate", 1000)
		request := events.produce(0, filler(5000).Bytes())
		cost := time.Duration(len(encode(request, 0))-4) * time.Millisecond

		response, throttle, took := bob.timed(request)
		wantCode(b, "produce", response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
		near(b, "the reply", took, 0)
		near(b, "throttle time, less a saved second", throttle, cost-time.Second)
		_, others, _ := admin.timed(request)
		near(b, "another user's throttle time", others, 0)
		near(b, "the mute", bob.silence(), throttle)

		_, throttle, _ = bob.timed(request)
		near(b, "throttle time with nothing saved", throttle, cost)
		_, _, took = b.connect().as(asBob).timed(request)
		near(b, "a new connection's wait", took, cost)
	})
}

func TestAProducerThatTakesNoRepliesIsMutedToo(t *testing.T) {
	withAndWithoutAuthorizer(t, func(b *bubble, admin *client) {
		events, bob := admin.create("events", 1), b.connect().as(asBob)
		admin.setQuota("bob", "producer_byte_rate", 1000)
		request := events.produce(0, filler(3000).Bytes())
		request.Acks = 0
		began := time.Now()
		bob.send(request, request, request)
		bob.silence()
		near(b, "three produces", time.Since(began), 3*time.Duration(len(encode(request, 0))-4)*time.Millisecond-time.Second)
	})
}

func TestLiftingAQuotaEndsTheMuteWithinASecond(t *testing.T) {
	withAndWithoutAuthorizer(t, func(b *bubble, admin *client) {
		events, bob := admin.create("events", 1), b.connect().as(asBob)
		admin.setQuota("bob", "producer_byte_rate", 1)
		bob.put(events, 0, filler(5000))
		admin.setQuota("bob", "producer_byte_rate", 0)
		near(b, "the mute", bob.silence(), time.Second)
	})
}

func TestAConsumerGetsSmallRepliesAndPaysForThem(t *testing.T) {
	withAndWithoutAuthorizer(t, func(b *bubble, admin *client) {
		const rate, partitionBytes = 10_000, 40
		events, bob := admin.create("events", 1), b.connect().as(asBob)
		for _, size := range []int{400, 400, 400, 30_000} {
			admin.put(events, 0, filler(size))
		}
		admin.setQuota("bob", "consumer_byte_rate", rate)
		small := events.fetch(0)
		small.MinBytes, small.MaxWaitMillis = 1<<20, forever
		first := bob.fetch(small)[0]
		equal(b, "records in a tenth of a second's quota", len(bob.records(first)), 2)

		response, throttle, took := bob.timed(events.fetch(3))
		large := response.(*kmsg.FetchResponse).Topics[0].Partitions[0]
		equal(b, "a larger batch", len(bob.text(large)), 30_000)
		near(b, "the reply", took, 0)
		bytes := len(first.RecordBatches) + len(large.RecordBatches) + 2*partitionBytes
		near(b, "throttle time", throttle, time.Duration(bytes)*time.Second/rate-time.Second)
		near(b, "the mute", bob.silence(), throttle)
	})
}

func creation(version int16, name string, partitions int32) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: version, TimeoutMillis: forever, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: 1},
	}}
}

// createTimed checks the code of a creation, and returns its throttle time.
func (c *client) createTimed(version int16, name string, partitions int32, want error) time.Duration {
	c.Helper()
	response, throttle, took := c.timed(creation(version, name, partitions))
	wantCode(c, "creating "+name, response.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode, want)
	near(c, "creating "+name, took, 0)
	return throttle
}

// Eleven seconds of mutations are saved up.
func TestANewClientIsRefusedMutationsOnlyOnceItIsInDebt(t *testing.T) {
	withAndWithoutAuthorizer(t, func(b *bubble, admin *client) {
		bob := b.connect().as(asBob)
		admin.setQuota("bob", "controller_mutation_rate", 1)
		near(b, "the request that runs up the debt", bob.createTimed(6, "first", 15, nil), 0)
		near(b, "the next", bob.createTimed(6, "second", 1, kerr.ThrottlingQuotaExceeded), 4*time.Second)
		near(b, "the mute", bob.silence(), 4*time.Second)
		bob.createTimed(6, "second", 1, nil)

		deletion := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"first"}}
		wantCode(b, "deleting", ask[*kmsg.DeleteTopicsResponse](bob, deletion).Topics[0].ErrorCode, kerr.ThrottlingQuotaExceeded)
	})
}

func TestAnOldClientsMutationsAreOnlySlowed(t *testing.T) {
	withAndWithoutAuthorizer(t, func(b *bubble, admin *client) {
		bob := b.connect().as(asBob)
		admin.setQuota("bob", "controller_mutation_rate", 1)
		near(b, "throttle time", bob.createTimed(5, "first", 15, nil), 4*time.Second)
		near(b, "throttle time in debt", b.connect().as(asBob).createTimed(5, "second", 2, nil), 6*time.Second)
		near(b, "the mute", bob.silence(), 4*time.Second)
	})
}

// A bubble's clock stands still during work. On a real one, a nanosecond is over these quotas.
func TestEveryKindOfRequestIsChargedForItsTime(t *testing.T) {
	admin := start(t, withLogins()...).as(asAlice)
	events := admin.create("events", 1)
	admin.put(events, 0, values("a"))
	refused := events.fetch(0)
	refused.SessionID, refused.SessionEpoch = 7, 1
	for i, request := range []kmsg.Request{
		events.produce(0, values("b").Bytes()), events.fetch(0), refused, &kmsg.MetadataRequest{Version: 12},
	} {
		admin.setQuota("bob", "request_percentage", float64(1+i)*1e-12) // a new rate has no debt
		if _, throttle, _ := admin.another().as(asBob).timed(request); throttle < time.Minute {
			t.Errorf("%s: a throttle time of %v", kmsg.NameForKey(request.Key()), throttle)
		}
	}
	page, err := http.Get("http://" + admin.node.HTTPAddress() + "/metrics")
	must(t, err)
	defer func() { must(t, page.Body.Close()) }()
	text, err := io.ReadAll(page.Body)
	must(t, err)
	counted := regexp.MustCompile(`klamm_quota_overruns_total\{quota="(\w+)"} [1-9]`).FindAllSubmatch(text, -1)
	equal(t, "quotas with overruns", len(counted), 1)
	equal(t, "the quota", string(counted[0][1]), "request_percentage")
}

func TestARightThatIsTakenAwayHoldsForOpenConnections(t *testing.T) {
	admin := start(t, withLogins(standardAuthorizer, "super.users=User:alice")...).as(asAlice)
	for name, version := range map[string]int16{"by-name": 12, "by-id": 18} {
		events, bob := admin.create(name, 1), admin.another().as(asBob)
		admin.allow("bob", kmsg.ACLOperationWrite, name)
		admin.allow("bob", kmsg.ACLOperationRead, name)
		s := bob.openSession(events, version, 0)
		bob.put(events, 0, values("a"))
		s.expect(s.next(0), "[0:a]")
		s.expect(s.next(1), "")

		admin.revoke(kmsg.ACLOperationRead, name)
		s.expect(s.next(-1), "[0 TOPIC_AUTHORIZATION_FAILED]")
		bob.put(events, 0, values("b"))
		s.expect(s.next(-1), "[0 TOPIC_AUTHORIZATION_FAILED]")
		admin.allow("bob", kmsg.ACLOperationRead, name)
		s.expect(s.next(-1), "[0:b]")

		parked := s.next(2)
		bob.park(parked)
		admin.revoke(kmsg.ACLOperationRead, name)
		admin.put(events, 0, values("c"))
		s.expectReply(parked, "[0 TOPIC_AUTHORIZATION_FAILED]")

		admin.revoke(kmsg.ACLOperationWrite, name)
		bob.produce(events.produce(0, values("d").Bytes()), kerr.TopicAuthorizationFailed)
		equal(t, "records", admin.content(events), "a b c")
	}
}

// BenchmarkClientsThatIgnoreThrottleTimes runs eight producers of one user and eight consumers of another for a minute,
// each sending its next request as soon as it has a reply. It fails unless each user gets its 10 MiB/s within 10%.
func BenchmarkClientsThatIgnoreThrottleTimes(b *testing.B) {
	const quota, clients, batchBytes, period = 10 << 20, 8, 256 << 10, time.Minute
	admin := startOnRealDisk(b, withLogins("log.retention.check.interval.ms=1000")...).as(asAlice)
	written, read := admin.create("written", 1, "retention.bytes=1", "segment.bytes=67108864"), admin.create("read", 1)
	for range 16 {
		admin.put(read, 0, filler(batchBytes))
	}
	admin.setQuota("bob", "producer_byte_rate", quota)
	admin.setQuota("carol", "consumer_byte_rate", quota)
	produce, fetch := written.produce(0, filler(batchBytes).Bytes()), read.fetch(0)

	var produced, fetched atomic.Int64
	var loads []func(end time.Time)
	load := func(trip func(), bytes int, total *atomic.Int64) {
		loads = append(loads, func(end time.Time) {
			for trip(); time.Now().Before(end); trip() {
				total.Add(int64(bytes))
			}
		})
	}
	for range clients {
		bob, carol := admin.another().as(asBob), admin.another().as("\x00carol\x00carol-secret")
		load(bob.repeat(encode(produce, 0), ask[kmsg.Response](bob, produce)), batchBytes, &produced)
		first := ask[*kmsg.FetchResponse](carol, fetch)
		load(carol.repeat(encode(fetch, 0), first), len(first.Topics[0].Partitions[0].RecordBatches), &fetched)
	}
	for b.Loop() {
		var running sync.WaitGroup
		end := time.Now().Add(period)
		for _, run := range loads {
			running.Go(func() { run(end) })
		}
		running.Wait()
	}
	for unit, total := range map[string]*atomic.Int64{"produced-MiB/s": &produced, "fetched-MiB/s": &fetched} {
		rate := float64(total.Load()) / float64(b.N) / period.Seconds()
		if b.ReportMetric(rate/(1<<20), unit); rate < 0.9*quota || rate > 1.1*quota {
			b.Errorf("%.2f %s", rate/(1<<20), unit)
		}
	}
}
