package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Notice is something about the static settings that does not stop a start. It holds no secret.
type Notice struct {
	// Key is a setting that has no effect, and Text then says why. It is empty in any other remark.
	Key, Text string
	// IsWarning says that this is probably not what the operator meant.
	IsWarning bool
}

func (n Notice) String() string {
	if n.Key == "" {
		return n.Text
	}
	return fmt.Sprintf("setting %s has no effect: %s", quote(n.Key), n.Text)
}

// Notices returns what to log once.
func (s *Settings) Notices() []Notice { return slices.Clone(s.notices) }

func (l *loader) note(format string, args ...any) {
	l.notices = append(l.notices, Notice{Text: fmt.Sprintf(format, args...)})
}

func (l *loader) noteIdle(key, format string, args ...any) {
	l.notices = append(l.notices, Notice{Key: key, Text: fmt.Sprintf(format, args...)})
}

func (l *loader) noteMistake(key, format string, args ...any) {
	l.notices = append(l.notices, Notice{Key: key, Text: fmt.Sprintf(format, args...), IsWarning: true})
}

// noteAccepted explains a declared setting that nothing reads.
func (l *loader) noteAccepted(d *setting, key string) {
	if _, instead, found := strings.Cut(d.doc, ". See "); found {
		l.noteIdle(key, "see %s", strings.TrimSuffix(instead, "."))
	} else {
		l.noteIdle(key, "Klamm has no use for it")
	}
}

// isStrayValue recognises a password or a line of base64, which becomes a key of its own when the line before it lacks
// its backslash. Base64's padding is then taken for the separator.
func isStrayValue(key, raw string) bool {
	return !strings.Contains(key, ".") && strings.Trim(raw, "= \t") == "" &&
		findBrokerKey(key) == nil && meantBrokerKey(key) == ""
}

func (l *loader) noteUndeclared(key, raw string) {
	name, f, ofTopic := baseName(key), findFamily(key), topicCatalog.find(key)
	switch {
	case strings.HasPrefix(key, providersKey+"."): // it is read where a value has a reference
	case slices.ContainsFunc(imageStores, func(s imageStore) bool { return s.key == key }):
	case isStrayValue(key, raw):
		l.noteMistake("", "a line that looks like part of a value is ignored; end the line before it with a backslash")
		delete(l.static, key)
	case brokerCatalog.find(name) != nil:
		l.noteMistake(key, "it cannot be set for a single listener; set %s", name)
	case ofTopic != nil && ofTopic.parent != "":
		l.noteMistake(key, "it is for a topic; set %s for the default of all", ofTopic.parent)
	default:
		switch meant := meantBrokerKey(key); {
		case meant != "":
			l.noteMistake(key, "it is unknown; did you mean %s?", meant)
		case f != nil:
			l.noteIdle(key, "it is for %s", f.subject)
		default:
			l.noteMistake(key, "it is unknown; remove it")
		}
	}
}

// noteOverruled names the settings that give way to another spelling of the same thing.
func (l *loader) noteOverruled() {
	rivals := [][]fallback{{{name: "log.dirs"}, {name: "log.dir"}}}
	for _, d := range topicCatalog {
		if d.topic != nil {
			rivals = append(rivals, d.sources())
		}
	}
	for _, strongestFirst := range rivals {
		var winner string
		for _, rival := range strongestFirst {
			if l.static[rival.name] == "" {
				continue
			}
			if winner = cmp.Or(winner, rival.name); winner != rival.name {
				l.noteIdle(rival.name, "%s wins over it", winner)
			}
		}
	}
}
