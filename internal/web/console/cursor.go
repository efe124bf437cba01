package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/survey"
)

// unbegun is in a cursor for a partition of which nothing has been read.
const unbegun = -1

// A cursor is an offset for each of some partitions.
type cursor map[int32]int64

func cursorOf(left []stretch, isBackwards bool) cursor {
	c := cursor{}
	for _, st := range left {
		if c[st.partition] = st.low; isBackwards {
			c[st.partition] = st.high
		}
	}
	return c
}

// placesIn returns the partitions that a URL has still to read, each with the place to go on from.
func placesIn(query url.Values, topic survey.Topic) cursor {
	places, after, earlier := cursor{}, parseCursor(query.Get("after")), parseCursor(query.Get("cursor"))
	for _, p := range topic.Partitions {
		switch place, isLeft := earlier[p.Partition]; {
		case query.Has("after"):
			places[p.Partition] = after[p.Partition]
		case len(earlier) == 0:
			places[p.Partition] = unbegun
		case isLeft:
			places[p.Partition] = place
		}
	}
	return places
}

// String is never empty, and needs no escapes in a URL.
func (c cursor) String() string {
	var text strings.Builder
	for _, partition := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&text, "%d-%d.", partition, c[partition])
	}
	return cmp.Or(text.String(), ".")
}

// parseCursor skips what String cannot have written.
func parseCursor(text string) cursor {
	c := cursor{}
	for pair := range strings.SplitSeq(text, ".") {
		var partition int32
		var offset int64
		if _, err := fmt.Sscanf(pair, "%d-%d", &partition, &offset); err == nil {
			c[partition] = offset
		}
	}
	return c
}
