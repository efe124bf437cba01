package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// short gives a number three significant digits.
func short(value float64) string {
	if value <= 0 {
		return "0"
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	unit := ""
	switch {
	case value >= 1e6:
		value, unit = value/1e6, "M"
	case value >= 1e4:
		value, unit = value/1e3, "k"
	}
	return strconv.FormatFloat(value, 'f', max(2-int(math.Floor(math.Log10(value))), 0), 64) + unit
}

func (f Figure) words() string {
	return map[Figure]string{
		Records: "records/s", Mebibytes: "MiB/s", CPUPerRecord: "CPU µs/record", CPUPerRequest: "CPU µs/request",
		Mean: "mean µs", P50: "p50 µs", P99: "p99 µs", P999: "p99.9 µs",
		Memory: "resident MiB", Written: "MiB/s written",
	}[f]
}

// rivalName is short, for labels.
func (s Setup) rivalName() string {
	if strings.HasPrefix(s.Rival, "Klamm") {
		return "other Klamm"
	}
	return "Kafka"
}

func (c *Case) words(subject Subject) string {
	rival := c.Setup.rivalName()
	names := map[Subject]string{
		Klamm: "Klamm", Rival: rival, Floor: "floor", Baseline: "baseline", Undisturbed: "undisturbed",
		OurToolOnKlamm: "our tool on Klamm", OurToolOnRival: "our tool on " + rival,
		FirstMinute: "first minute", LastMinute: "last minute", Disk: "disk",
	}
	if c.Measured[OurToolOnKlamm] != nil {
		names[Klamm], names[Rival] = "Kafka's tool on Klamm", "Kafka's tool on "+rival
	}
	return names[subject]
}

// quotient heads a column of ratios. Those of tools would be too wide in full.
func (c *Case) quotient(pair [2]Subject) string {
	brokers := "Klamm ÷ " + c.Setup.rivalName()
	switch pair {
	case [2]Subject{Klamm, Rival}:
		return brokers
	case [2]Subject{OurToolOnKlamm, OurToolOnRival}:
		return brokers + ", our tool"
	case [2]Subject{OurToolOnKlamm, Klamm}:
		return "our tool ÷ Kafka's"
	}
	return c.words(pair[0]) + " ÷ " + c.words(pair[1])
}

func (c *Case) question(v Verdict) string {
	return fmt.Sprintf("%s, %s over %s", v.Figure.words(), c.words(v.Of), c.words(v.Over))
}

func (v Verdict) bound() string {
	if v.Figure.isRate() {
		return fmt.Sprintf("at least %g", v.Limit)
	}
	return fmt.Sprintf("at most %g", v.Limit)
}

func (v Verdict) outcome() string {
	if v.Met {
		return "met"
	}
	return "MISSED"
}

func (s Spread) words() string {
	switch len(s.Rounds) {
	case 0:
		return ""
	case 1:
		return short(s.Median)
	}
	return fmt.Sprintf("%s (%s–%s)", short(s.Median), short(s.Min), short(s.Max))
}

func ratioWords(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return short(ratio)
}

// table returns the rows of a case: a heading, and a row for each figure that was measured.
func (c *Case) table() [][]string {
	var subjects []Subject
	heading := []string{"Figure"}
	for _, subject := range []Subject{
		Klamm, Rival, Floor, Baseline, Undisturbed, OurToolOnKlamm, OurToolOnRival, FirstMinute, LastMinute, Disk,
	} {
		if c.Measured[subject] != nil {
			subjects, heading = append(subjects, subject), append(heading, c.words(subject))
		}
	}
	var pairs [][2]Subject
	for _, pair := range [][2]Subject{
		{Klamm, Rival}, {Klamm, Floor}, {Klamm, Baseline}, {Klamm, Undisturbed}, {LastMinute, FirstMinute},
		{OurToolOnKlamm, OurToolOnRival}, {OurToolOnKlamm, Klamm},
	} {
		if c.Measured[pair[0]] != nil && c.Measured[pair[1]] != nil {
			pairs, heading = append(pairs, pair), append(heading, c.quotient(pair))
		}
	}
	rows := [][]string{heading}
	for _, figure := range []Figure{
		Records, Mebibytes, Written, CPUPerRecord, CPUPerRequest, Mean, P50, P99, P999, Memory,
	} {
		row := []string{figure.words()}
		for _, subject := range subjects {
			row = append(row, c.Measured[subject][figure].words())
		}
		for _, pair := range pairs {
			row = append(row, ratioWords(c.ratio(figure, pair[0], pair[1])))
		}
		if strings.Join(row[1:], "") != "" {
			rows = append(rows, row)
		}
	}
	return rows
}
