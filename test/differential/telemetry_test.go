package differential_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/jvm"
)

const (
	clientMetrics     = kmsg.ConfigResourceTypeClientMetrics
	telemetryMaxBytes = 1000
)

// No push interval here ends during a script, unless the script sleeps through it.
var telemetry = newSetup(setup{
	name: "telemetry", nodes: 1, settings: []string{fmt.Sprint("telemetry.max.bytes=", telemetryMaxBytes)},
	prepare: jvm.ReceiveTelemetry,
})

func init() {
	telemetry.script("subscriptions", subscriptionsScript)
	telemetry.script("matching", matchingScript)
	telemetry.script("pushes", pushesScript)
	telemetry.random("clients", telemetryClientsScript)
}

// subscribe replaces a subscription's settings, which are "key=value". With none it removes the subscription.
func (c *client) subscribe(label, name string, settings ...string) {
	c.send(label, 2, replaceSubscription(c.name(name), settings...))
}

func replaceSubscription(name string, settings ...string) *kmsg.AlterConfigsRequest {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: clientMetrics, ResourceName: name}
	for _, setting := range settings {
		key, value := splitSetting(setting)
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}
}

func subscriptionsScript(c *client) {
	name := c.name("s")
	describe := describeConfigs(clientMetrics, name)
	describe.IncludeSynonyms, describe.IncludeDocumentation = true, true
	show := func(label string) {
		c.sendEach(label, 1, 4, describe)
		c.sendEach(label, 0, 1, &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(clientMetrics)}})
		keys := peek[kmsg.ApiVersionsResponse](c, 0, &kmsg.ApiVersionsRequest{}).ApiKeys
		c.note(label+" offered", slices.DeleteFunc(keys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey != 71 && k.ApiKey != 72 }))
	}
	show("none")
	dry := alterIncrementally(clientMetrics, name, set("metrics", "dry"))
	dry.ValidateOnly = true
	c.sendEach("dry run", 0, 1, dry)
	c.sendEach("replace", 0, 2, replaceSubscription(name, "interval.ms=1000", "match=client_id=a"))
	c.sendEach("edit", 0, 1, alterIncrementally(clientMetrics, name, set("metrics", "a,b"), unset("match"), unset("unknown")))
	show("one")
	c.send("some keys", 4, describeConfigs(clientMetrics, name, "match", "unknown"))
	c.send("no name", 4, describeConfigs(clientMetrics, ""))
	c.send("no name", 1, alterIncrementally(clientMetrics, "", set("metrics", "a")))
	c.send("no name", 2, replaceSubscription("", "metrics=a"))
	c.send("twice", 1, alterIncrementally(clientMetrics, name, set("metrics", "a"), set("metrics", "b")))
	for _, op := range []kmsg.IncrementalAlterConfigOp{kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract} {
		for _, key := range []string{"metrics", "interval.ms", "unknown"} {
			c.send(fmt.Sprint(op, " ", key), 1, alterIncrementally(clientMetrics, name, change{Name: key, Op: op, Value: new("a")}))
		}
	}
	for _, setting := range []string{
		"unknown=1", "metrics", "interval.ms=99", "interval.ms=100", "interval.ms= 0200 ", "interval.ms=3600000",
		"interval.ms=3600001", "interval.ms=-1", "interval.ms=x", "interval.ms=", "interval.ms=99999999999",
		"metrics=", "metrics= a , b", "metrics=a,a", "metrics=a,,b", "metrics=a,", "metrics=,", "metrics=*,a", "metrics=a\nb",
		"match=", "match=client_id = a , client_software_name=b", "match=client_id=a,client_id=b", "match=client_id=",
		"match=client_id=a=", "match=client_id=a=b", "match==a", "match=unknown=a", "match=client_id", "match=CLIENT_ID=a",
		"match=client_id=(", "match=client_id=a{1,2}", "match=client_id=a,", "match=client_id=(?!a).*",
	} {
		label := fmt.Sprintf("%q", setting)
		key, value := splitSetting(setting)
		c.send(label, 1, alterIncrementally(clientMetrics, name, change{Name: key, Value: value}))
		c.subscribe(label, "s", setting)
		c.send(label, 4, describe)
	}
	c.subscribe("remove", "s")
	show("none")
}

// reporter is a client instance, and what it was last told.
type reporter struct {
	*client
	told kmsg.GetTelemetrySubscriptionsResponse
}

func (c *client) reporter(label string) *reporter {
	r := &reporter{client: c}
	r.get(label)
	return r
}

func (r *reporter) asking() *kmsg.GetTelemetrySubscriptionsRequest {
	return &kmsg.GetTelemetrySubscriptionsRequest{ClientInstanceID: r.told.ClientInstanceID}
}

func (r *reporter) get(label string) {
	if reply := ask[kmsg.GetTelemetrySubscriptionsResponse](r.client, label, 0, r.asking()); reply.ErrorCode == 0 {
		r.told = *reply
	}
}

// push takes the request's subscription id as a distance from the right one.
func (r *reporter) push(label string, request kmsg.PushTelemetryRequest) {
	request.ClientInstanceID = r.told.ClientInstanceID
	request.SubscriptionID += r.told.SubscriptionID
	r.send(label, 0, &request)
}

func matchingScript(c *client) {
	c.reporter("no subscription")
	named := c.dial(1, plaintext)
	named.peek(3, &kmsg.ApiVersionsRequest{ClientSoftwareName: "lib", ClientSoftwareVersion: "1.2"})
	named.clientID = ""
	for _, match := range []string{
		"client_id=differential", "client_id=differ", "client_id=d|differential", "client_id=.*", "client_id=(?i)DIFF.+",
		"client_id=x,client_id=.+", "client_software_name=lib", "client_software_name=unknown", `client_software_version=1\.\d`,
		"client_software_name=lib,client_id=x", "client_source_address=127.0.0.1", "client_source_address=/.*",
		`client_source_port=\d+`, `client_instance_id=[\w-]{22}`,
	} {
		c.subscribe(match, "a", "metrics=a", "match="+match)
		c.reporter(match)
		named.reporter(match + " of a client with software")
	}
	for _, settings := range [][]string{
		{"interval.ms=600000"}, {"metrics=b,a", "interval.ms=200000"}, {"metrics=c,*"}, {"metrics=c", "interval.ms=100", "match=client_id=x"},
	} {
		c.subscribe("second", "b", settings...)
		c.reporter(fmt.Sprint("with ", settings))
	}
	c.subscribe("remove", "a")
	c.subscribe("remove", "b")
}

// otlpOf is metrics of about that size, in a field that no reader knows.
func otlpOf(size int) []byte { return bytes.Repeat([]byte{15 << 3, 1}, size/2) }

func telemetryPushes() map[string]kmsg.PushTelemetryRequest {
	pushes := map[string]kmsg.PushTelemetryRequest{
		"empty": {}, "terminating": {Terminating: true}, "unknown subscription": {SubscriptionID: 1},
		"terminating with an unknown subscription": {Terminating: true, SubscriptionID: 1},
		"unknown codec": {CompressionType: 5}, "negative codec": {CompressionType: -1},
		"largest": {Metrics: otlpOf(telemetryMaxBytes)}, "too large": {Metrics: otlpOf(telemetryMaxBytes + 2)},
		"malformed": {Metrics: []byte{10, 5, 1}}, "malformed inside": {Metrics: []byte{10, 2, 18, 9}},
	}
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		compressor, err := kgo.DefaultCompressor(codec)
		if err != nil {
			panic(err)
		}
		for _, size := range []int{telemetryMaxBytes, telemetryMaxBytes + 2} {
			data, used := compressor.Compress(new(bytes.Buffer), otlpOf(size))
			pushes[fmt.Sprintf("%d bytes in codec %d", size, used)] = kmsg.PushTelemetryRequest{CompressionType: int8(used), Metrics: data}
			pushes[fmt.Sprint("nothing in codec ", used)] = kmsg.PushTelemetryRequest{CompressionType: int8(used)}
			pushes[fmt.Sprint("not in codec ", used)] = kmsg.PushTelemetryRequest{CompressionType: int8(used), Metrics: otlpOf(100)}
		}
	}
	return pushes
}

func pushesScript(c *client) {
	c.reporter("unsubscribed").push("unsubscribed", kmsg.PushTelemetryRequest{Metrics: otlpOf(10)})
	c.subscribe("subscribe", "s", "metrics=*")
	pushes := telemetryPushes()
	for _, label := range slices.Sorted(maps.Keys(pushes)) {
		r := c.reporter(label)
		r.push(label, pushes[label])
		r.get("after " + label)
		r.push("again "+label, pushes[label])
	}
	for _, id := range [][16]byte{{}, {15: 1}, {15: 2}} {
		r := &reporter{client: c, told: kmsg.GetTelemetrySubscriptionsResponse{ClientInstanceID: id}}
		r.push(fmt.Sprint("own id ", id[15]), kmsg.PushTelemetryRequest{})
		r.get(fmt.Sprint("own id ", id[15]))
	}

	first := c.dial(1, plaintext).reporter("first connection")
	moved := &reporter{c, first.told}
	moved.get("second connection")
	first.close()
	c.sendPast("first connection closed", 0, moved.asking(), kerr.ThrottlingQuotaExceeded)

	c.subscribe("quicken", "s", "metrics=*", "interval.ms=100")
	moved.push("stale", kmsg.PushTelemetryRequest{})
	moved.get("stale")
	for range 2 {
		time.Sleep(150 * time.Millisecond)
		moved.push("in its turn", kmsg.PushTelemetryRequest{})
	}
	c.subscribe("remove", "s")
}

func telemetryClientsScript(c *client) {
	pushes := telemetryPushes()
	labels := append(slices.Sorted(maps.Keys(pushes)), "empty", "terminating", "unknown subscription", "unknown codec")
	reporters := []*reporter{c.reporter("join"), c.reporter("join"), c.reporter("join")}
	for step := range *steps {
		switch i := c.rand.IntN(len(reporters)); c.rand.IntN(10) {
		case 0:
			c.subscribe("subscribe", pick(c, "a", "b"), "metrics="+pick(c, "", "a", "a,b", "*"),
				fmt.Sprint("interval.ms=", 200_000+step), "match=client_id="+pick(c, ".*", "other"))
		case 1:
			reporters[i] = c.reporter("join")
		case 2, 3, 4:
			reporters[i].get("get")
		default:
			label := pick(c, labels...)
			reporters[i].push(label, pushes[label])
		}
	}
	c.subscribe("remove", "a")
	c.subscribe("remove", "b")
}
