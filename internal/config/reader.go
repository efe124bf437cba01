package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// reading is the outcome of reading settings on demand.
type reading struct {
	used     map[string]bool
	problems []error
	remarks  []string
}

// reader reads the settings of one listener or mechanism, whose own keys win over the general ones.
type reader struct {
	*reading
	settings *Settings
	prefixes []string // strongest first
	// isClient allows what commands have always taken: a store in a file and as text, and a login module of any name
	// with values that lack their quotes.
	isClient bool
}

func newReader(s *Settings) reader {
	return reader{reading: &reading{used: map[string]bool{}}, settings: s, prefixes: []string{""}}
}

func (r reader) under(prefix string) reader {
	r.prefixes = append([]string{prefix}, r.prefixes...)
	return r
}

func (r reader) forListener(name string) reader { return r.under(listenerKey(name, "")) }

func (r reader) forMechanism(name string) reader {
	return r.under(r.prefixes[0] + strings.ToLower(name) + ".")
}

func listenerKey(listener, name string) string {
	return listenerPrefix + strings.ToLower(listener) + "." + name
}

// key returns the strongest form of a setting that has been given, or else its plain name.
func (r reader) key(name string) string {
	for _, prefix := range r.prefixes {
		if r.isGiven(prefix + name) {
			return prefix + name
		}
	}
	return name
}

func (r reader) isGiven(key string) bool {
	_, dynamic := r.settings.node[key]
	return dynamic || r.settings.IsSet(key) || r.settings.faults[key] != nil
}

func (r reader) get(name string) value { return r.exactly(r.key(name)) }

// own reads only the strongest form of a setting.
func (r reader) own(name string) value { return r.exactly(r.prefixes[0] + name) }

func (r reader) exactly(key string) value {
	r.used[key] = true
	if _, dynamic := r.settings.node[key]; !dynamic {
		r.add(r.settings.faults[key])
	}
	return r.settings.get(key)
}

func (r reader) text(name string) string { return string(r.get(name)) }

// check reads settings whose only allowed values need no action.
func (r reader) check(names ...string) {
	for _, name := range names {
		r.get(name)
	}
}

// refuse says nothing more of a setting whose value was bad: it would blame the default that stands in.
func (r reader) refuse(name, format string, args ...any) {
	if key := r.key(name); r.settings.faults[key] == nil {
		r.add(fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...)))
	}
}

func (r reader) isSound(name string) bool { return r.settings.faults[r.key(name)] == nil }

// add drops a repeat, since many listeners may read one setting.
func (r *reading) add(problem error) {
	if problem != nil && !slices.ContainsFunc(r.problems, func(p error) bool { return p.Error() == problem.Error() }) {
		r.problems = append(r.problems, problem)
	}
}

func (r *reading) remark(format string, args ...any) {
	if remark := fmt.Sprintf(format, args...); !slices.Contains(r.remarks, remark) {
		r.remarks = append(r.remarks, remark)
	}
}

func (r *reading) err() error { return errors.Join(r.problems...) }
