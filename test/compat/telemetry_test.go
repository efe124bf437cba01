package compat_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

func TestKafkaClientMetrics(t *testing.T) {
	t.Parallel()
	tools := jvm.StartTools(t, broker.Start(t).Address)
	// Kafka's broker may answer before it shows a change.
	comesToPrint := func(tool, line string, words ...string) {
		t.Helper()
		broker.Await(t, fmt.Sprintf("kafka-%s %s to print %q", tool, line, words), func() bool {
			return sameWords(tools.Ask(tool, line), strings.Join(words, " "))
		})
	}
	const tool, entity = "client-metrics", "--entity-type client-metrics "
	comesToPrint(tool, "--list")
	broker.Contains(t, tools.Ask(tool, "--alter --name billing --metrics a.,b. --interval 30000 "+
		"--match client_id=billing-.*,client_software_name=apache-kafka-java"), "Altered client metrics config for billing.")
	const billing = "Client metrics configs for billing are: match=client_id=billing-.*,client_software_name=apache-kafka-java"
	comesToPrint(tool, "--describe --name billing", billing, "metrics=a.,b. interval.ms=30000")
	tools.Ask(tool, "--alter --name billing --metrics * --interval=")
	comesToPrint(tool, "--describe", billing, "metrics=* interval.ms=300000")

	generated := regexp.MustCompile(`for (\S+)\.`).FindStringSubmatch(tools.Ask(tool, "--alter --generate-name --interval 100"))[1]
	tools.Ask("configs", entity+"--entity-name audit --alter --add-config metrics=[x.,y.],interval.ms=200")
	comesToPrint(tool, "--list", "audit billing", generated)
	tools.Ask("configs", entity+"--entity-name audit --alter --delete-config interval.ms")
	comesToPrint(tool, "--describe --name audit", "Client metrics configs for audit are: metrics=x.,y. interval.ms=300000 match=")
	broker.Contains(t, tools.Ask("configs", entity+"--describe"), "client-metric billing", "client-metric "+generated,
		"metrics=x.,y. sensitive=false synonyms={DYNAMIC_CLIENT_METRICS_CONFIG:metrics=x.,y.}")
	broker.Contains(t, tools.Ask("configs", "--client-metrics audit --describe --all"), "interval.ms=300000 sensitive=false")

	broker.Contains(t, tools.Refused(tool, "--alter --name billing --interval 5"), "interval.ms", "100")
	broker.Contains(t, tools.Refused(tool, "--alter --name billing --match colour=red"), "colour=red")
	for _, name := range []string{"billing", generated} {
		broker.Contains(t, tools.Ask(tool, "--delete --name "+name), "Deleted client metrics config for "+name)
	}
	comesToPrint(tool, "--list", "audit")
	broker.Contains(t, tools.Ask(tool, "--describe --name billing"), "doesn't exist")
}

func sameWords(a, b string) bool {
	return slices.Equal(slices.Sorted(strings.FieldsSeq(a)), slices.Sorted(strings.FieldsSeq(b)))
}

func TestJavaClientsPushTheirMetricsToThePage(t *testing.T) {
	t.Parallel()
	web := broker.FreeAddress(t)
	node := broker.OurBroker.Start(t, "klamm.http.listener="+web, "group.initial.rebalance.delay.ms=0")
	jvm.Kafka(t, "client-metrics", "--alter --name all --metrics * --interval 200 --bootstrap-server", node.Address).Run(t)
	shows := func(pattern string) {
		t.Helper()
		line := regexp.MustCompile(`(?m)^` + pattern + `$`)
		broker.Await(t, pattern, func() bool {
			reply, err := http.Get("http://" + web + "/metrics")
			broker.Must(t, err)
			page, err := io.ReadAll(reply.Body)
			broker.Must(t, errors.Join(err, reply.Body.Close()))
			return line.Match(page)
		})
	}
	command := jvm.Java(t, "io.klamm.compat.Reporting", node.Address)
	reader, input, err := os.Pipe()
	broker.Must(t, err)
	command.Input = reader
	clients := command.Start(t)
	broker.Must(t, reader.Close())
	broker.Await(t, "an instance id", func() bool { return strings.Contains(clients.Stdout(), "\n") })

	const prefix = "klamm_client_org_apache_kafka_"
	writer := `client_id="writer",client_instance_id="` + strings.TrimSpace(clients.Stdout()) + `",principal="User:ANONYMOUS"`
	total := 0
	for _, count := range []int{5, 7} {
		fmt.Fprintln(input, count)
		total += count
		shows(fmt.Sprintf(prefix+`producer_topic_record_send_total\{%s,topic="orders"\} %d`, writer, total))
		shows(fmt.Sprintf(prefix+`consumer_fetch_manager_records_consumed_total\{client_id="reader",[^}]*ANONYMOUS"\} %d`, total))
	}
	shows(prefix + `consumer_coordinator_assigned_partitions\{client_id="reader",.*\} 1`)
	shows(`klamm_telemetry_client_info\{client_id="reader",.*client_software_name="apache-kafka-java",.*group_id="readers".*\} 1`)
	for _, reason := range []string{"unsubscribed", "type", "size", "duplicate", "limit"} {
		shows(`klamm_telemetry_points_dropped_total\{reason="` + reason + `"\} 0`)
	}
	fmt.Fprintln(input, 0)
	broker.Must(t, input.Close())
	if code := clients.Wait(); code != 0 {
		t.Errorf("the clients exited with %d", code)
	}
	shows("klamm_telemetry_series 0")
}
