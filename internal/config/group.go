package config

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	groupSessionKey   = "consumer.session.timeout.ms"
	groupHeartbeatKey = "consumer.heartbeat.interval.ms"
)

// Group is the settings of one consumer group: its overrides on top of the broker's defaults. It is immutable.
type Group struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration
}

// groupKeys names the broker settings that hold a group setting's default and its bounds.
func (d *setting) groupKeys() (initial, least, most string) {
	protocol, rest, _ := strings.Cut(d.name, ".")
	return "group." + d.name, "group." + protocol + ".min." + rest, "group." + protocol + ".max." + rest
}

// groupDefaults declares the broker settings that groupKeys names.
func groupDefaults() []setting {
	var all []setting
	for _, d := range consumerGroupSettings {
		initial, least, most := d.groupKeys()
		all = append(all,
			setting{name: initial, kind: d.kind, initial: d.initial, live: d.live, combined: true,
				doc: "Default of the group setting " + d.name + ". " + d.doc},
			setting{name: least, kind: d.kind, initial: d.bounds[0], combined: true,
				doc: "Lowest value of " + d.name + " and of its default."},
			setting{name: most, kind: d.kind, initial: d.bounds[1], combined: true,
				doc: "Highest value of " + d.name + " and of its default."})
	}
	return all
}

// Group returns the settings of a consumer group. Groups without overrides share one value. An override that is
// outside this broker's bounds, which may have changed since it was set, counts as the nearer bound.
func (s *Settings) Group(overrides map[string]string) *Group {
	if len(overrides) == 0 {
		return s.group
	}
	return s.resolveGroup(overrides)
}

func (s *Settings) resolveGroup(overrides map[string]string) *Group {
	group := &Group{}
	for i := range consumerGroupSettings {
		d := &consumerGroupSettings[i]
		d.group(group, s.groupValue(d, overrides))
	}
	return group
}

func (s *Settings) groupValue(d *setting, overrides map[string]string) value {
	initial, least, most := d.groupKeys()
	v, ok := d.override(overrides)
	if !ok {
		v = s.get(initial)
	}
	return value(strconv.FormatInt(min(max(v.int64(), s.get(least).int64()), s.get(most).int64()), 10))
}

// groupConflicts checks a group's overrides against the bounds or, given none, the defaults.
func (s *Settings) groupConflicts(overrides map[string]string) error {
	var problems []error
	keys, values := map[string]string{}, map[string]value{}
	for i := range consumerGroupSettings {
		d := &consumerGroupSettings[i]
		key, least, most := d.groupKeys()
		v := s.get(key)
		if override, ok := d.override(overrides); ok {
			key, v = d.name, override
		}
		keys[d.name], values[d.name] = key, v
		switch {
		case v.int64() < s.get(least).int64():
			problems = append(problems, badValue(key, string(v), "want at least %s, %s", least, s.get(least)))
		case v.int64() > s.get(most).int64():
			problems = append(problems, badValue(key, string(v), "want at most %s, %s", most, s.get(most)))
		}
	}
	if heartbeat, session := values[groupHeartbeatKey], values[groupSessionKey]; heartbeat.int64() >= session.int64() {
		problems = append(problems,
			badValue(keys[groupHeartbeatKey], string(heartbeat), "want less than %s, %s", keys[groupSessionKey], session))
	}
	return errors.Join(problems...)
}
