package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
)

const (
	startTopicsKey = "klamm.create.topics"
	maxStartTopics = 1000
)

var startTopicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// StartTopic is an item of klamm.create.topics.
type StartTopic struct {
	Name       string
	Partitions int32
	Replicas   int16
	Policy     string // cleanup.policy; empty for the default
}

// resolveStartTopics refuses what no cluster would create. The rest is for the controller to judge.
func (l *loader) resolveStartTopics() {
	items := l.get(startTopicsKey).list()
	if len(items) > maxStartTopics {
		l.refuse(startTopicsKey, "want at most %d topics", maxStartTopics)
		return
	}
	earlier := map[string]string{}
	for _, item := range items {
		topic, err := l.startTopic(item)
		inMetrics := strings.ReplaceAll(topic.Name, ".", "_")
		if other, clashes := earlier[inMetrics]; err == nil && clashes {
			err = fmt.Errorf("it collides with %s; want names that differ, and in more than '.' and '_'", quote(other))
		}
		if err != nil {
			l.problems = append(l.problems, fmt.Errorf("%s: %s: %w", startTopicsKey, quote(item), err))
			continue
		}
		earlier[inMetrics] = item
		l.Broker.StartTopics = append(l.Broker.StartTopics, topic)
	}
}

func (l *loader) startTopic(item string) (StartTopic, error) {
	var fields [4]string
	for i, field := range strings.Split(item, ":") {
		if i == len(fields) {
			return StartTopic{}, errors.New("want name[:partitions[:replicas[:policy]]], and commas between topics")
		}
		fields[i] = strings.TrimSpace(field)
	}
	name := fields[0]
	if !startTopicName.MatchString(name) || name == "." || name == ".." {
		return StartTopic{}, errors.New("want a name of 1 to 249 ASCII letters, digits, '.', '_' and '-', and not . or .. alone")
	}
	if strings.HasPrefix(name, "__") {
		return StartTopic{}, errors.New("names that begin with __ are for the topics that brokers make themselves")
	}
	var values [3]value
	for i, field := range []struct {
		what, usual string
		kind        kind
	}{
		{"partitions", string(l.get("num.partitions")), intFrom(1)},
		{"replicas", string(l.get("default.replication.factor")), intBetween(1, math.MaxInt16)},
		{"policy", "", oneOf("compact", "delete").orEmpty()},
	} {
		cleaned, ok := field.kind.clean(cmp.Or(fields[i+1], field.usual))
		if !ok {
			return StartTopic{}, fmt.Errorf("for the %s, want %s", field.what, field.kind.allowed)
		}
		values[i] = value(cleaned)
	}
	return StartTopic{name, values[0].int32(), int16(values[1].int64()), string(values[2])}, nil
}
