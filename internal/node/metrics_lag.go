package node

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord/lag"
	"github.com/klamm-io/klamm/internal/label"
	"github.com/klamm-io/klamm/internal/web"
)

// visibleLag leaves the report as it is, since other readers share it.
func visibleLag(report *lag.Report, visible web.Visible) *lag.Report {
	shown, topics := &lag.Report{OverLimit: report.OverLimit}, map[string]bool{}
	hidden := func(offset lag.Offset) bool {
		if _, asked := topics[offset.Topic]; !asked {
			topics[offset.Topic] = visible(kmsg.ACLResourceTypeTopic, offset.Topic)
		}
		return !topics[offset.Topic]
	}
	for _, group := range report.Groups {
		if !visible(kmsg.ACLResourceTypeGroup, group.ID) {
			continue
		}
		if slices.ContainsFunc(group.Offsets, hidden) {
			group.Offsets = slices.DeleteFunc(slices.Clone(group.Offsets), hidden)
		}
		shown.Groups = append(shown.Groups, group)
	}
	return shown
}

// writeLag builds its lines without sample, which is too slow for so many.
func writeLag(to io.Writer, report *lag.Report) {
	w := bufio.NewWriterSize(to, 64<<10)
	labels := make([]string, len(report.Groups))
	for i, group := range report.Groups {
		labels[i] = `{consumergroup="` + label.Value(group.ID) + `",topic="`
	}
	var line []byte
	perPartition := func(name string, value func(*lag.Offset) int64, format func([]byte, int64) []byte) (unknown int) {
		for i, group := range report.Groups {
			for j := range group.Offsets {
				offset := &group.Offsets[j]
				if value(offset) == lag.Unknown {
					unknown++
					continue
				}
				line = append(append(append(line[:0], name...), labels[i]...), offset.Topic...) // which needs no escapes
				line = appendInteger(append(line, `",partition="`...), int64(offset.Partition))
				line = append(format(append(line, `"} `...), value(offset)), '\n')
				_, _ = w.Write(line) // as below
			}
		}
		return unknown
	}
	perPartition("kafka_consumergroup_current_offset", func(o *lag.Offset) int64 { return o.Committed }, appendInteger)
	noEnd := perPartition("kafka_consumergroup_lag", func(o *lag.Offset) int64 { return o.Records }, appendInteger)
	noAge := perPartition("klamm_consumergroup_lag_seconds", func(o *lag.Offset) int64 { return o.Millis }, appendSeconds)
	for i, group := range report.Groups {
		writeLagSums(w, labels[i], group.Offsets)
	}
	const omitted = "klamm_consumergroup_offsets_omitted"
	sample(w, omitted, report.OverLimit, "reason", "limit")
	sample(w, omitted, noEnd, "reason", "leader")
	sample(w, omitted, noAge-noEnd, "reason", "timestamp")
	_ = w.Flush() // it fails only if the scraper has gone
}

// writeLagSums leaves out a topic in which any lag is unknown, since a part of the sum would look like progress.
func writeLagSums(w io.Writer, labels string, offsets []lag.Offset) {
	for len(offsets) > 0 {
		topic, sum, known := offsets[0].Topic, int64(0), true
		for ; len(offsets) > 0 && offsets[0].Topic == topic; offsets = offsets[1:] {
			sum, known = sum+offsets[0].Records, known && offsets[0].Records != lag.Unknown
		}
		if known {
			fmt.Fprintf(w, "kafka_consumergroup_lag_sum%s%s\"} %d\n", labels, topic, sum)
		}
	}
}

func appendInteger(line []byte, value int64) []byte { return strconv.AppendInt(line, value, 10) }

func appendSeconds(line []byte, millis int64) []byte {
	return strconv.AppendFloat(line, float64(millis)/1000, 'f', -1, 64)
}
