package scale_test

import (
	"fmt"
	"strings"
)

// shortestSeconds is the least time that a ratio is based on, since CPU time is counted in hundredths.
const shortestSeconds = 0.03

// printTable prints, as Markdown, the steps that both runs have finished.
func printTable(title string, tenth, full []step) {
	fmt.Printf("\n### %s\n\n| Step | Wall time, s | Brokers' CPU time, s | Resident, MiB | Descriptors | Target |\n", title)
	fmt.Println("|---|--:|--:|--:|--:|---|")
	for i, large := range full[:min(len(tenth), len(full))] {
		small := tenth[i]
		fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", large.name,
			cell(small.wall.Seconds(), large.wall.Seconds(), 2), cell(small.CPU.Seconds(), large.CPU.Seconds(), 2),
			cell(float64(small.ResidentMiB), float64(large.ResidentMiB), 0),
			cell(float64(small.Descriptors), float64(large.Descriptors), 0), verdicts(large))
	}
	fmt.Println()
}

func cell(tenth, full float64, decimals int) string {
	text := fmt.Sprintf("%.*f → %.*f", decimals, tenth, decimals, full)
	if tenth >= shortestSeconds {
		text += fmt.Sprintf(" (%.1f×)", full/tenth)
	}
	return text
}

func verdicts(s step) string {
	var texts []string
	for _, t := range s.targets {
		verdict := "MISSED"
		if *divisor != 1 {
			verdict = "not judged"
		} else if t.met(s) {
			verdict = "met"
		}
		texts = append(texts, t.text+": "+verdict)
	}
	return strings.Join(texts, ". ")
}
