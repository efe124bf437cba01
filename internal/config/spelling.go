package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A key may be written as it would be in a variable or in YAML.
var separators = strings.NewReplacer("_", ".", "-", ".")

// Nearest returns the name that takes the fewest edits to become the typed one, or nothing if that is more than most.
func Nearest(typed string, names []string, most int) (nearest string) {
	if len(typed) > maxQuotedBytes {
		return ""
	}
	typed = separators.Replace(typed)
	for _, name := range names {
		if edits := levenshtein.ComputeDistance(typed, separators.Replace(name)); edits <= most {
			nearest, most = name, edits-1
		}
	}
	return nearest
}

// meantBrokerKey returns the real key that another is a slip for. It is empty if the key is real, or near none.
func meantBrokerKey(key string) string {
	name := baseName(key)
	if first, rest, _ := strings.Cut(name, "."); name != key && moduleOf[strings.ToUpper(first)] != "" {
		name = rest
	} else if rest, ok := strings.CutPrefix(key, httpPrefix+"ssl."); ok {
		name = "ssl." + rest
	}
	var names []string
	for _, d := range slices.Concat(brokerCatalog, otherCatalog) {
		names = append(names, d.name)
	}
	most := max(2, len(name)/4)
	meant := Nearest(name, names, most)
	for _, stray := range []string{"kafka.", "kafka.cfg.", "cfg."} { // from the variables of some images
		if rest, ok := strings.CutPrefix(separators.Replace(name), stray); ok && slices.Contains(names, rest) {
			meant = rest
		}
	}
	if meant == "" || meant == name {
		return ""
	}
	return strings.TrimSuffix(key, name) + meant
}
