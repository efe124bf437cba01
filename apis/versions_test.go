package apis_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *client) advertised() []kmsg.ApiVersionsResponseApiKey {
	return ask[*kmsg.ApiVersionsResponse](c, kmsg.NewPtrApiVersionsRequest()).ApiKeys
}

func TestEveryAdvertisedVersionIsAnswered(t *testing.T) {
	c := start(t)
	for _, api := range c.advertised() {
		request := kmsg.RequestForKey(api.ApiKey)
		if produce, ok := request.(*kmsg.ProduceRequest); ok {
			equal(t, "oldest Produce advertised", api.MinVersion, 0)
			produce.Acks, api.MinVersion = 1, 3
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			request.SetVersion(version)
			ask[kmsg.Response](c, request)
		}
		for _, version := range []int16{api.MinVersion - 1, api.MaxVersion + 1} {
			if request.SetVersion(version); api.ApiKey != int16(kmsg.ApiVersions) {
				other := c.another()
				other.send(request)
				other.expectClosed()
			}
		}
	}
}

func TestRecordsCrossEveryPairOfVersions(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	for produceVersion := int16(3); produceVersion <= 13; produceVersion++ {
		produce := events.produce(0, values(fmt.Sprint(produceVersion)).Bytes())
		produce.Version = produceVersion
		fetch := events.fetch(c.produce(produce, nil).BaseOffset)
		for fetch.Version = 4; fetch.Version <= 18; fetch.Version++ {
			fetch.IsolationLevel = int8(fetch.Version % 2)
			partition := c.fetch(fetch)[0]
			equal(t, "value", c.text(partition), fmt.Sprint(produceVersion))
			equal(t, "last stable offset", partition.LastStableOffset, int64(produceVersion-2))
		}
	}
}

func TestAPIVersions(t *testing.T) {
	c := start(t, "node.id=5")
	c.send(&kmsg.ApiVersionsRequest{Version: 99})
	tooNew := c.receive(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse)
	wantCode(t, "a future version", tooNew.ErrorCode, kerr.UnsupportedVersion)
	equal(t, "versions to try", tooNew.ApiKeys, []kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: 5}})

	cluster := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 12}).ClusterID
	check := func(software string, cluster *string, node int32, want error) {
		t.Helper()
		response := ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{
			Version: 5, ClientSoftwareName: software, ClientSoftwareVersion: "1.0", ClusterID: cluster, NodeID: node,
		})
		wantCode(t, "ApiVersions", response.ErrorCode, want)
		equal(t, "lists APIs", len(response.ApiKeys) > 0, want == nil)
	}
	check("a.b-c", nil, -1, nil)
	check("a_b", nil, -1, kerr.InvalidRequest)
	check("a", cluster, 5, nil)
	check("a", cluster, -1, kerr.InvalidRequest)
	check("a", cluster, 6, kerr.RebootstrapRequired)
	check("a", new("other"), 5, kerr.RebootstrapRequired)
}

func resized(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func TestABadRequestClosesOnlyItsConnection(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	cut := func(request kmsg.Request) []byte { frame := encode(request, 0); return resized(frame[:len(frame)-6]) }
	longRack, manyTags := events.fetch(0), &kmsg.SASLAuthenticateRequest{Version: 2}
	longRack.Rack = strings.Repeat("r", math.MaxInt16)
	for tag := range uint32(1000) {
		manyTags.UnknownTags.Set(tag, nil)
	}
	for _, bad := range [][]byte{
		resized(bytes.Replace(encode(longRack, 0), []byte("\x80\x80\x02r"), []byte("\x81\x80\x02rr"), 1)), // kmsg writes none longer
		encode(manyTags, 0),
		{0, 0, 0, 0},
		{0, 0, 0, 2, 0, 3},
		{0x7f, 0xff, 0xff, 0xff},
		encode(kmsg.NewPtrLeaderAndISRRequest(), 0),
		encode(topic{name: strings.Repeat("a", 250)}.fetch(0), 0),
		resized(append(encode(kmsg.NewPtrApiVersionsRequest(), 0), make([]byte, 1<<20)...)),
		cut(events.produce(0, values("cut").Bytes())),
		cut(events.fetch(0)),
		cut(events.listOffsets(4, 0, -1)),
	} {
		other := c.another()
		other.write(bad)
		other.expectClosed()
	}
	equal(t, "content", c.content(events), "")
}

func TestBytesLeftOverAreIgnored(t *testing.T) {
	c := start(t)
	request := &kmsg.MetadataRequest{Version: 12}
	c.write(resized(append(encode(request, 0), 0, 0, 0)))
	equal(t, "brokers", len(c.receive(request).(*kmsg.MetadataResponse).Brokers), 1)
}

func TestEachListenerAdvertisesItsOwnAddress(t *testing.T) {
	c := start(t, "listeners=INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0", "inter.broker.listener.name=INSIDE",
		"listener.security.protocol.map=INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT",
		"advertised.listeners=INSIDE://127.0.0.1:0,OUTSIDE://broker.invalid:19092")
	for i, want := range []string{c.node.Address, "broker.invalid:19092"} {
		on := dial(t, c.node, c.node.Listeners()[i].Bound)
		broker := ask[*kmsg.MetadataResponse](on, &kmsg.MetadataRequest{Version: 12}).Brokers[0]
		equal(t, "address", net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port)), want)
	}
}

func TestWideRepliesTakeTurnsAndAllArrive(t *testing.T) {
	c := start(t)
	c.create("events", 1)
	resources := []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "events"}}
	request := &kmsg.DescribeConfigsRequest{Version: 4, Resources: slices.Repeat(resources, 100)}
	var clients []*client
	for i := range 10 {
		clients = append(clients, c.another())
		clients[i].send(request, request)
	}
	for _, other := range slices.Repeat(clients, 2) {
		wantCode(t, "DescribeConfigs", other.receive(request).(*kmsg.DescribeConfigsResponse).Resources[0].ErrorCode, nil)
	}
}
