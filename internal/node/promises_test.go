package node_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
	"github.com/klamm-io/klamm/internal/promise"
)

func TestPromisedVersionsOfAPIs(t *testing.T) {
	c := layOut(t, local.Options{Brokers: 1})
	c.Restart(1)
	var lines []string
	for listener, address := range map[string]string{"broker": c.Address(1), "controller": c.ControllerAddress(1)} {
		request := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
		for _, api := range c.ask(address, request).(*kmsg.ApiVersionsResponse).ApiKeys {
			for version := api.MinVersion; version <= api.MaxVersion; version++ {
				lines = append(lines, fmt.Sprintf("%s %s v%d", listener, kmsg.NameForKey(api.ApiKey), version))
			}
		}
	}
	promise.Of(t, "apis").Keep(t, lines)
}

// Names and labels come from a busy node. A metric that only trouble brings out is found in the source, by its name.
func TestPromisedMetrics(t *testing.T) {
	list, s, live := promise.Of(t, "metrics"), busyNode(t), exported{}
	source := promise.Read(t, "apis", "coord", "internal")
	spelled := slices.Concat(source.Find(`"(kafka_\w+[a-z])["{ ]`, "$1"), source.Find(`"(klamm_\w+[a-z])["{ ]`, "$1"))
	_, table, _ := strings.Cut(readFile(t, "docs/monitoring.md"), "\n## Metrics\n")
	table, _, _ = strings.Cut(table, "\n#")
	documented := promise.Source(table).Find("`(k(?:afka|lamm)_\\w+[a-z])`", "$1")
	var lines []string
	nodetest.Eventually(t, func() (err error) {
		live.add(t, s.scrape(basic("admin:a")))
		lines = slices.Clone(spelled)
		for name, labels := range live {
			if strings.HasPrefix(name, "kafka_") || strings.HasPrefix(name, "klamm_") {
				lines = append(lines, name)
				for _, label := range labels {
					if label != "job" && label != "instance" {
						lines = append(lines, name+" has the label "+label)
					}
				}
			}
		}
		for _, name := range documented {
			if !slices.Contains(lines, name) {
				err = errors.Join(err, fmt.Errorf("docs/monitoring.md has %s, which busyNode does not export and no string spells out", name))
			}
		}
		return errors.Join(err, list.Broken(lines))
	})
	list.Keep(t, lines)
}
