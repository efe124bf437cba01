package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

type page struct{ strings.Builder }

func markdown(cases []Case, drawn []chart) string {
	p := &page{}
	p.WriteString("# Results\n\nWritten by `compare run`. A figure is the median of its rounds, with the least and " +
		"the greatest in brackets.\nA ratio is Klamm's median over the other's.\n")
	p.setups(cases)
	p.shortfalls(cases)
	p.overview(cases)
	p.published(cases)
	for _, chart := range drawn {
		fmt.Fprintf(p, "\n![%s](%s)\n", chart.title, chart.file)
	}
	p.WriteString("\n## Each workload\n")
	for _, c := range cases {
		p.details(&c)
	}
	return p.String()
}

func (p *page) setups(cases []Case) {
	rows := [][]string{{"Hardware", "Klamm", "Rival", "Method"}}
	for _, c := range cases {
		s := c.Setup
		row := []string{s.Hardware, s.Klamm, s.Rival, strings.Join(append([]string{s.Method}, s.Settings...), "; ")}
		if !slices.ContainsFunc(rows, func(known []string) bool { return slices.Equal(known, row) }) {
			rows = append(rows, row)
		}
	}
	p.table(rows, len(rows[0]))
}

func (p *page) shortfalls(cases []Case) {
	var lines []string
	met, all := 0, 0
	for _, c := range cases {
		lines = append(lines, c.Shortfalls()...)
		for _, v := range c.Verdicts {
			if all++; v.Met {
				met++
			}
		}
	}
	fmt.Fprintf(p, "\n## Targets\n\n%d of %d are met.\n", met, all)
	if len(lines) > 0 {
		p.WriteString("\n")
	}
	for _, line := range lines {
		fmt.Fprintf(p, "- %s\n", escape(line))
	}
}

func (p *page) overview(cases []Case) {
	rows := [][]string{{"Workload", "Targets", "Klamm's records/s", "Rival's records/s",
		"Records/s ratio", "CPU ratio", "p50 ratio", "p99 ratio", "Memory ratio", "CPU over the floor"}}
	for _, c := range cases {
		row := []string{c.Name, c.outcome(),
			ratioWords(c.Measured[Klamm][Records].Median), ratioWords(c.Measured[Rival][Records].Median)}
		for _, figure := range []Figure{Records, CPUPerRecord, P50, P99, Memory} {
			row = append(row, ratioWords(c.ratio(figure, Klamm, Rival)))
		}
		if !c.Saturated {
			row[4] = "fixed rate"
		}
		rows = append(rows, append(row, ratioWords(c.ratio(CPUPerRequest, Klamm, Floor))))
	}
	p.WriteString("\n## Overview\n")
	p.table(rows, 2)
}

func (c *Case) outcome() string {
	switch {
	case c.Failure != "":
		return "FAILED"
	case len(c.Verdicts) == 0:
		return ""
	}
	return Verdict{Met: c.Passed()}.outcome()
}

func (p *page) published(cases []Case) {
	rows := [][]string{{"Experiment", "Figure", "Klamm", "Rival", "LinkedIn", "Klamm ÷ LinkedIn"}}
	for _, c := range cases {
		klamm, rival := c.Measured[Klamm], c.Measured[Rival]
		if c.Published[P50] > 0 && c.Measured[OurToolOnKlamm] != nil {
			// Kafka's tool rounds latency down to milliseconds.
			klamm, rival = c.Measured[OurToolOnKlamm], c.Measured[OurToolOnRival]
		}
		for _, figure := range []Figure{Records, P50, P99, P999} {
			if published := c.Published[figure]; published > 0 {
				rows = append(rows, []string{c.Title, figure.words(), klamm[figure].words(), rival[figure].words(),
					short(published), ratioWords(klamm[figure].Median / published)})
			}
		}
	}
	if len(rows) > 1 {
		p.WriteString("\n## Beside LinkedIn's benchmark of 2014\n\n" + publishedNote + "\n")
		p.table(rows, 2)
	}
}

func (p *page) details(c *Case) {
	fmt.Fprintf(p, "\n### %s\n\n%s. Nodes: %d.", escape(c.Name), escape(c.Title), c.Nodes)
	if c.Offered > 0 {
		fmt.Fprintf(p, " Latency is at %s records a second.", short(c.Offered))
	}
	if c.PhaseSeconds > 0 {
		fmt.Fprintf(p, " A phase lasts up to %g s.", c.PhaseSeconds)
	}
	fmt.Fprintf(p, "\nMeasured on %s", c.Date.Format(time.DateOnly))
	if c.Commit != "" {
		fmt.Fprintf(p, " at %s", escape(c.Commit))
	}
	p.WriteString(".\n")
	if c.Failure != "" {
		fmt.Fprintf(p, "\nFAILED: %s\n", escape(c.Failure))
	}
	p.table(c.table(), 1)
	rows := [][]string{{"Ratio", "Outcome", "Measured", "Target"}}
	for _, v := range c.Verdicts {
		rows = append(rows, []string{c.question(v), v.outcome(), short(v.Ratio), v.bound()})
	}
	p.table(rows, 2)
}

// table writes a heading and its rows, if there are any. The columns that follow textColumns hold numbers.
func (p *page) table(rows [][]string, textColumns int) {
	if len(rows) < 2 {
		return
	}
	p.WriteString("\n")
	for i, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(p, "| %s ", escape(cell))
		}
		p.WriteString("|\n")
		if i == 0 {
			fmt.Fprintf(p, "%s%s|\n", strings.Repeat("|---", textColumns), strings.Repeat("|--:", len(row)-textColumns))
		}
	}
}

func escape(text string) string {
	pairs := []string{"\n", " "}
	for _, special := range strings.Split("\\`*_[]<>|&#~", "") {
		pairs = append(pairs, special, `\`+special)
	}
	return strings.NewReplacer(pairs...).Replace(Printable(text))
}
