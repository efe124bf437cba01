package console_test

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

var tags = regexp.MustCompile(`(<[^>]*>|\s)+`)

// awaitText waits for a page to say some things, with one space for each run of tags and spaces.
func awaitText(t *testing.T, url string, parts ...string) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		_, page := fetch(t, url)
		text := html.UnescapeString(tags.ReplaceAllString(page, " "))
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return fmt.Errorf("no %q in: %s", part, text)
			}
		}
		return nil
	})
}

func TestShareAndStreamsGroups(t *testing.T) {
	node := nodetest.Start(t, "klamm.http.listener=127.0.0.1:0", "offsets.topic.num.partitions=1",
		"share.coordinator.state.topic.num.partitions=1", "group.streams.initial.rebalance.delay.ms=0")
	root := "http://" + node.HTTPAddress() + "/console/"
	client, err := kgo.NewClient(kgo.SeedBrokers(node.Address), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("jobs"),
		kgo.ClientID("counter"))
	must(t, err)
	defer client.Close()
	must(t, client.ProduceSync(t.Context(), kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c")).FirstErr())

	var offsets kadm.Offsets
	offsets.AddOffset("jobs", 0, 1, -1)
	nodetest.Eventually(t, func() error {
		results, err := kadm.NewClient(client).AlterShareGroupOffsets(t.Context(), "workers", offsets)
		return cmp.Or(err, results.Error())
	})
	awaitText(t, root+"group?name=workers", "Type share", "jobs 0 1 3 2")
	reply, err := http.PostForm(root+"group/reset/review?name=workers&topic=jobs&to=the+beginning",
		url.Values{"plan": {"jobs 0 0;"}, "confirm": {"yes"}})
	must(t, err)
	must(t, reply.Body.Close())
	awaitText(t, root+"group?name=workers", "jobs 0 0 3 3")

	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 2, 1, nil, "wide")
	must(t, err)
	none := []kmsg.TaskIDs{}
	joined, err := (&kmsg.StreamsGroupHeartbeatRequest{
		Group: "app", MemberID: "m", ProcessID: new("p"), ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		RebalanceTimeoutMillis: 60_000,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
				{SubtopologyID: "0", SourceTopics: []string{"jobs", "wide"}},
			},
		},
	}).RequestWith(t.Context(), client.SeedBrokers()[0])
	must(t, err)
	must(t, kerr.ErrorForCode(joined.ErrorCode))
	// The second task has no partition of jobs.
	awaitText(t, root+"group?name=app", "Type streams", "Members 1", "jobs 0 – – – counter wide 0 – – – counter wide 1 ")
	awaitText(t, root+"groups", "app streams Stable 1 0 0", "workers share Empty 1 1 3")
	awaitText(t, root+"group?name=nobody", "There is no such group")
}
