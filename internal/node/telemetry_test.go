package node_test

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// subscribe replaces a subscription's settings, which are "key=value".
func (c client) subscribe(name string, settings ...string) error {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeClientMetrics, ResourceName: name}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	reply, err := (&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}).RequestWith(c.ctx, c.raw)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.Resources[0].ErrorCode)
}

func TestTelemetryIsOfferedWhileASubscriptionExists(t *testing.T) {
	files := memdisk.New()
	running := nodetest.StartOn(t, files)
	c := connect(t, running)
	offers := func(want bool, subscriptions ...string) {
		t.Helper()
		versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(c.ctx, c.raw)
		must(t, err)
		for _, key := range []kmsg.Key{kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry} {
			if slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() }) != want {
				t.Errorf("%s is advertised: %t", key.Name(), !want)
			}
		}
		request := &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}}
		listed, err := request.RequestWith(c.ctx, c.raw)
		must(t, err)
		if !slices.EqualFunc(listed.ConfigResources, subscriptions,
			func(r kmsg.ListConfigResourcesResponseConfigResource, name string) bool { return r.Name == name }) {
			t.Errorf("the subscriptions are %v, want %v", listed.ConfigResources, subscriptions)
		}
	}
	offers(false)
	must(t, c.subscribe("standby", "interval.ms=60000"))
	must(t, running.Close())
	c = connect(t, nodetest.StartOn(t, files))
	offers(true, "standby")
	must(t, c.subscribe("standby"))
	offers(false)

	early := connect(t, nodetest.StartOn(t, memdisk.New(), "klamm.first.version=2"))
	if err := early.subscribe("s", "metrics=*"); !errors.Is(err, kerr.UnsupportedVersion) {
		t.Errorf("at level 2: %v", err)
	}
}

func TestFranzGoPushesItsMetricsToThePage(t *testing.T) {
	t.Parallel()
	running := nodetest.StartOn(t, memdisk.New(), anyHTTPPort)
	c := connect(t, running)
	c.create("orders", 1)
	must(t, c.subscribe("shops", "metrics=shop.,org.apache.kafka.producer.connection.", "interval.ms=100",
		"match=client_id=shop-.*,client_software_name=till,client_source_address=127.0.0.1"))
	shows := func(pattern string, want bool) {
		t.Helper()
		nodetest.Eventually(t, func() error {
			page := strings.TrimPrefix(get(running.HTTPAddress(), "/metrics"), "200 OK\n")
			_, err := new(expfmt.TextParser).TextToMetricFamilies(strings.NewReader(page))
			if must(t, err); regexp.MustCompile(`(?m)^`+pattern+`$`).MatchString(page) != want {
				return fmt.Errorf("want %t for %s in:\n%s", want, pattern, page)
			}
			return nil
		})
	}
	shows(`klamm_client_.*`, false) // the broker's own names keep clear of that prefix

	var sold atomic.Int64
	sold.Store(5)
	metrics := func() iter.Seq[kgo.Metric] {
		return slices.Values([]kgo.Metric{
			{Name: "shop.sold", Type: kgo.MetricTypeSum, ValueInt: sold.Load(), Attrs: map[string]any{"aisle": 7}},
			{Name: "shop.queue", Type: kgo.MetricTypeGauge, ValueFloat: 1.5},
		})
	}
	start := func(id string) {
		producer, err := kgo.NewClient(kgo.SeedBrokers(running.Address), kgo.ClientID(id), kgo.Rack("north"),
			kgo.SoftwareNameAndVersion("till", "2.0"), kgo.UserMetricsFn(metrics))
		must(t, err)
		t.Cleanup(producer.Close)
		must(t, producer.ProduceSync(c.ctx, &kgo.Record{Topic: "orders"}).FirstErr())
	}
	start("office")
	start("shop-1")
	const who = `client_id="shop-1",client_instance_id="[\w-]{22}",principal="User:ANONYMOUS"`
	shows(`klamm_client_shop_sold\{`+who+`,aisle="7"\} 5`, true)
	sold.Add(3)
	shows(`klamm_client_shop_sold\{`+who+`,aisle="7"\} 8`, true)
	shows(`klamm_client_shop_queue\{`+who+`\} 1.5`, true)
	shows(`klamm_client_org_apache_kafka_producer_connection_creation_total\{`+who+`\} \d+`, true)
	shows(`klamm_telemetry_client_info\{`+who+`,client_software_name="till",client_software_version="2.0",`+
		`client_source_address="127.0.0.1",client_rack="north"\} 1`, true)
	shows(`.*"office".*`, false)
	must(t, c.subscribe("shops", "interval.ms=100"))
	shows(`klamm_telemetry_series 0`, true)
}
