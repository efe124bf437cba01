package meta

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// maxTopicName leaves room for a partition number in a file name of 255 bytes.
const maxTopicName = 249

// CheckTopicName refuses a name that Kafka refuses. A name that passes is safe as part of a file name.
func CheckTopicName(name string) error {
	switch {
	case name == "" || name == "." || name == "..":
		return wire.Errorf(kerr.InvalidTopicException, "Topic name is invalid: %q is not allowed.", name)
	case len(name) > maxTopicName:
		return wire.Errorf(kerr.InvalidTopicException,
			"Topic name is invalid: it is %d bytes long, and the limit is %d.", len(name), maxTopicName)
	case strings.ContainsFunc(name, illegalInName):
		return wire.Errorf(kerr.InvalidTopicException,
			"Topic name is invalid: %q may hold only ASCII letters, digits, '.', '_' and '-'.", name)
	}
	return nil
}

func illegalInName(c rune) bool {
	legal := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-'
	return !legal
}

// IsInternal reports whether the name is that of a topic in which Kafka's coordinators keep their state.
func IsInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
}
