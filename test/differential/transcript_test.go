package differential_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type apiVersion struct {
	key     kmsg.Key
	version int16
}

func (a apiVersion) String() string { return fmt.Sprintf("%s v%d", a.key.Name(), a.version) }

// step is a masked reply. One without an API is a script's note.
type step struct {
	label string
	api   *apiVersion
	reply *node
}

func (s step) title() string {
	if s.api == nil {
		return s.label
	}
	return s.label + ": " + s.api.String()
}

// node is a value, or else a structure or list whose children have names such as "Topics" and "[orders]".
type node struct {
	value    string
	names    []string
	children map[string]*node
}

func (n *node) add(name string, child *node) {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	unique := name
	for count := 2; n.children[unique] != nil; count++ {
		unique = fmt.Sprintf("%s#%d", name, count)
	}
	n.names, n.children[unique] = append(n.names, unique), child
}

func (n *node) holds(value string) bool {
	return n.value == value || slices.ContainsFunc(n.names, func(name string) bool { return n.children[name].holds(value) })
}

func (n *node) String() string {
	if n == nil {
		return "absent"
	}
	if n.children == nil {
		return n.value
	}
	var parts []string
	for _, name := range n.names {
		parts = append(parts, name+"="+n.children[name].String())
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// differences describes each place at which two replies differ.
func differences(path string, kafka, klamm *node) []string {
	hasParts := func(n *node) bool { return n != nil && (n.children != nil || n.value == null || n.value == emptyList) }
	if !hasParts(kafka) || !hasParts(klamm) || kafka.children == nil && klamm.children == nil {
		if kafka.String() == klamm.String() {
			return nil
		}
		if path == "" {
			path = "reply"
		}
		return []string{fmt.Sprintf("%s: kafka %s, klamm %s", strings.TrimPrefix(path, "."), kafka, klamm)}
	}
	var found []string
	names := slices.Concat(kafka.names, klamm.names)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		separator := "."
		if strings.HasPrefix(name, "[") {
			separator = ""
		}
		found = append(found, differences(path+separator+name, kafka.children[name], klamm.children[name])...)
	}
	return found
}
