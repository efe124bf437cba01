package config

import (
	"regexp"
	"strings"
)

var (
	replicaSetPattern = regexp.MustCompile(`^(\*|\d+:\d+(,\d+:\d+)*)?$`)
	replicaSet        = listOf(text).where("* or a comma-separated list of partition:broker",
		func(v value) bool { return replicaSetPattern.MatchString(string(v)) })
)

// ReplicaSet is some of a topic's replicas, or all of them. The zero value is empty.
type ReplicaSet struct {
	all    bool
	listed map[replica]bool
}

type replica struct{ partition, broker int64 }

// Contains reports whether the set holds a broker's replica of a partition.
func (s ReplicaSet) Contains(partition, broker int32) bool {
	return s.all || s.listed[replica{int64(partition), int64(broker)}]
}

func (v value) replicas() ReplicaSet {
	if v == "" || v == "*" {
		return ReplicaSet{all: v == "*"}
	}
	listed := map[replica]bool{}
	for _, item := range v.list() {
		partition, broker, _ := strings.Cut(item, ":")
		listed[replica{value(partition).int64(), value(broker).int64()}] = true
	}
	return ReplicaSet{listed: listed}
}
