package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/internal/mirror"
)

func describeMirrors(all []mirror.Status, partitions bool) string {
	texts := make([]string, len(all))
	for i, status := range all {
		texts[i] = describeMirror(status, partitions)
	}
	return cmp.Or(strings.Join(texts, "\n"), "There is no mirror; see \"klamm mirror start --help\".\n")
}

func describeMirror(status mirror.Status, partitions bool) string {
	ready := "yes"
	if !status.Ready {
		ready = "no: " + firstObstacle(status)
	}
	summary := table{
		{"Mirror", status.Name}, {"State", status.State},
		{"Source", fmt.Sprintf("%s (cluster %s)", strings.Join(status.Source, ","), status.SourceClusterID)},
		{"Throttle", throttleKind().format(float64(status.BytesPerSecond))},
		{"Lag", knownOffset(status.Lag)}, {"Ready", ready},
	}
	rows := mirroredTopics(status.Partitions)
	if partitions {
		rows = table{{"TOPIC", "PARTITION", "SOURCE END", "END", "LAG", "OBSTACLE"}}
		for _, p := range status.Partitions {
			rows = append(rows, []any{
				p.Topic, p.Partition, knownOffset(p.SourceEnd), knownOffset(p.End), knownOffset(p.Lag), cmp.Or(p.Obstacle, "-"),
			})
		}
	}
	return sections(summary, rows) + mirrorRemarks(status)
}

// mirroredTopics shows each topic's first obstacle, and one that needs an operator before mere lag.
func mirroredTopics(partitions []mirror.PartitionStatus) table {
	rows := table{{"TOPIC", "PARTITIONS", "LAG", "OBSTACLE"}}
	for len(partitions) > 0 {
		topic, count, lag := partitions[0].Topic, 0, int64(0)
		for ; count < len(partitions) && partitions[count].Topic == topic; count++ {
			if lag += partitions[count].Lag; partitions[count].Lag == mirror.Unknown {
				lag = -1 << 62
			}
		}
		obstacle := "-"
		if p := worstPartition(partitions[:count]); p != nil {
			obstacle = fmt.Sprintf("partition %d: %s", p.Partition, p.Obstacle)
		}
		rows, partitions = append(rows, []any{topic, count, knownOffset(lag), obstacle}), partitions[count:]
	}
	return rows
}

func worstPartition(partitions []mirror.PartitionStatus) (worst *mirror.PartitionStatus) {
	for i, p := range partitions {
		if p.Obstacle != "" && p.Obstacle != mirror.Copying {
			return &partitions[i]
		} else if p.Obstacle != "" && worst == nil {
			worst = &partitions[i]
		}
	}
	return worst
}

func firstObstacle(status mirror.Status) string {
	if len(status.Problems) > 0 {
		return printable(status.Problems[0], "")
	}
	if p := worstPartition(status.Partitions); p != nil {
		return printable(fmt.Sprintf("%s-%d: %s", p.Topic, p.Partition, p.Obstacle), "")
	}
	return "the broker gives no reason"
}

func knownOffset(offset int64) any {
	if offset < 0 {
		return "?"
	}
	return offset
}

func mirrorRemarks(status mirror.Status) string {
	var text strings.Builder
	for _, problem := range status.Problems {
		text.WriteString("Problem: " + printable(problem, "") + "\n")
	}
	for _, note := range status.Notes {
		text.WriteString("Note: " + printable(note, "") + "\n")
	}
	if len(status.MissingUsers) > 0 {
		users := table{{"USER", "MECHANISM"}}
		for _, user := range status.MissingUsers {
			users = append(users, []any{user.Name, user.Mechanism})
		}
		text.WriteString("These SCRAM users cannot be copied; create them with \"klamm user set\":\n" + users.String())
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n" + text.String()
}

func describePromotion(status mirror.Status) string {
	text := fmt.Sprintf("Promoted %s; their clients can use this cluster now.\n", counted(int64(len(status.Promoted)), "topic"))
	if status.State == mirror.Ended {
		text += fmt.Sprintf("Mirror %s has ended.\n", status.Name)
	}
	return text + mirrorRemarks(status)
}
