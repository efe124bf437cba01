package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestStartTopics(t *testing.T) {
	s := with(t, "num.partitions=4", "default.replication.factor=2",
		startTopicsKey+"= orders:6:3, state : 1 : 1 : Compact,,plain,_schemas:::compact,plain,")
	equal(t, s.WithDynamic(nil, nil).Broker.StartTopics, []StartTopic{
		{"orders", 6, 3, ""}, {"state", 1, 1, "compact"}, {"plain", 4, 2, ""}, {"_schemas", 4, 2, "compact"},
	})

	var many []string
	for i := range maxStartTopics + 1 {
		many = append(many, fmt.Sprint("t", i))
	}
	for list, cause := range map[string]string{
		"a,b:0":                  `"b:0": for the partitions, want an integer from 1`,
		"a:1:many":               "for the replicas, want an integer from 1 to 32767",
		"a:1:1:shrink":           "for the policy, want one of compact, delete",
		"a:1:1 b:1:1":            "commas between topics",
		":1":                     "want a name of",
		"..":                     "want a name of",
		"a/b":                    "want a name of",
		strings.Repeat("a", 250): "want a name of",
		"__consumer_offsets":     "brokers make themselves",
		"a:1,a:2":                `"a:2": it collides with "a:1"`,
		"a.b,a_b":                `it collides with "a.b"`,
		strings.Join(many, ","):  "want at most 1000 topics",
	} {
		_, err := Load(Input{Overrides: []string{startTopicsKey + "=" + list}})
		wantError(t, err, startTopicsKey, cause)
	}
}

func FuzzStartTopics(f *testing.F) {
	f.Add("orders:6:3,state:1:1:compact")
	f.Add("a::::,:")
	f.Fuzz(func(t *testing.T, list string) {
		s, err := Load(Input{Overrides: []string{startTopicsKey + "=" + list}})
		if err != nil {
			return
		}
		var items []string
		for _, topic := range s.Broker.StartTopics {
			items = append(items, fmt.Sprintf("%s:%d:%d:%s", topic.Name, topic.Partitions, topic.Replicas, topic.Policy))
		}
		if again := strings.Join(items, ","); len(again) <= maxValueBytes {
			equal(t, with(t, startTopicsKey+"="+again).Broker.StartTopics, s.Broker.StartTopics)
		}
	})
}
