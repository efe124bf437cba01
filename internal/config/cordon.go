package config

import (
	"path/filepath"
	"slices"
	"strings"
)

const (
	cordonedKey    = "cordoned.log.dirs"
	allDirectories = "*"
)

var cordonedDirectories = listOf(text).where("* or a comma-separated list of log directories",
	func(v value) bool { return v == allDirectories || !v.has(allDirectories) })

// cordoned returns the log directories that a value names, and the names that are none of them.
func (b *Broker) cordoned(v value) (dirs, unknown []string) {
	if v == allDirectories {
		return b.LogDirs, nil
	}
	for _, name := range v.list() {
		if dir, err := filepath.Abs(name); err == nil && slices.Contains(b.LogDirs, dir) {
			dirs = append(dirs, dir)
		} else {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), unknown
}

func (b *Broker) checkCordoned(v value) error {
	if _, unknown := b.cordoned(v); len(unknown) > 0 {
		return badValue(cordonedKey, string(v), "%s is not one of this broker's log directories, %s",
			quote(unknown[0]), quote(strings.Join(b.LogDirs, ",")))
	}
	return nil
}

// checkOwn checks what Alter cannot when it runs on a controller: that changes to this node's dynamic settings
// suit its static ones. Its error is like Alter's.
func (s *Settings) checkOwn(changes []Change) error {
	for _, change := range changes {
		if change.Key != cordonedKey || change.Value == nil || change.Op != Set && change.Op != Append {
			continue
		}
		if err := s.Broker.checkCordoned(value(strings.TrimSpace(*change.Value))); err != nil {
			return NodeScope.invalid(err)
		}
	}
	return nil
}
