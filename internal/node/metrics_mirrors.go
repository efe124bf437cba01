package node

import (
	"io"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/web"
)

func (b *broker) writeMirrors(w io.Writer, visible web.Visible) {
	all := b.mirrors.Stats()
	for _, stats := range all {
		sample(w, "klamm_mirror_copied_bytes_total", stats.CopiedBytes, "mirror", stats.Mirror)
	}
	for _, stats := range all {
		sample(w, "klamm_mirror_errors_total", stats.Errors, "mirror", stats.Mirror)
	}
	for _, stats := range all {
		sample(w, "klamm_mirror_failing_partitions", stats.Failing, "mirror", stats.Mirror)
	}
	for _, stats := range all {
		for _, lag := range stats.Lags {
			if visible(kmsg.ACLResourceTypeTopic, lag.Topic) {
				sample(w, "klamm_mirror_lag", lag.Offsets,
					"mirror", stats.Mirror, "topic", lag.Topic, "partition", strconv.Itoa(int(lag.Partition)))
			}
		}
	}
}
