package differential_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	manual = "../../docs/compatibility.md"
	// What a failed script shows, at most.
	maxReported, maxLineBytes = 300, 600
)

// allowance is a line of testdata: a difference as a failure prints it, in which * stands for any text and (a|b) for
// either. The line "# CASE" above it names the row of the manual that gives the reason.
type allowance struct {
	place, row string
	pattern    *regexp.Regexp
	occurred   bool
}

type deliberate []*allowance

func readDeliberate(t *testing.T) deliberate {
	files, err := filepath.Glob("testdata/*.txt")
	broker.Must(t, err)
	wildcards := strings.NewReplacer(`\*`, ".*", `\(`, "(", `\|`, "|", `\)`, ")")
	var list deliberate
	for _, file := range files {
		text, err := os.ReadFile(file)
		broker.Must(t, err)
		var row string
		for n, line := range strings.Split(string(text), "\n") {
			if heading, ok := strings.CutPrefix(line, "# "); ok {
				row = heading
			} else if line != "" {
				pattern, err := regexp.Compile("^(" + wildcards.Replace(regexp.QuoteMeta(line)) + ")$")
				broker.Must(t, err)
				list = append(list, &allowance{place: fmt.Sprintf("%s:%d", file, n+1), row: row, pattern: pattern})
			}
		}
	}
	return list
}

func (d deliberate) allows(difference string) bool {
	i := slices.IndexFunc(d, func(a *allowance) bool { return a.pattern.MatchString(difference) })
	if i >= 0 {
		d[i].occurred = true
	}
	return i >= 0
}

// unlisted returns the differences that are not deliberate. One that recurs at other versions is named once.
func (d deliberate) unlisted(script string, kafka, klamm []step) []string {
	var lines []string
	seen := map[string]int{}
	for i := range min(len(kafka), len(klamm)) {
		title := kafka[i].title()
		if title != klamm[i].title() {
			return append(lines, fmt.Sprintf("%s: step %d is %q on kafka and %q on klamm", script, i, title, klamm[i].title()))
		}
		for _, difference := range differences("", kafka[i].reply, klamm[i].reply) {
			line := script + ": " + title + ": " + difference
			if d.allows(line) {
				continue
			}
			if first, ok := seen[kafka[i].label+difference]; !ok {
				seen[kafka[i].label+difference] = len(lines)
				lines = append(lines, fmt.Sprintf("%.*s", maxLineBytes, line))
			} else if kafka[i].api != nil {
				lines[first] += fmt.Sprintf(" +v%d", kafka[i].api.version)
			}
		}
	}
	if len(kafka) != len(klamm) || len(kafka) == 0 {
		lines = append(lines, fmt.Sprintf("%s: %d steps on kafka and %d on klamm", script, len(kafka), len(klamm)))
	}
	return lines
}

func (d deliberate) judge(t *testing.T, script string, kafka, klamm []step) {
	if lines := d.unlisted(script, kafka, klamm); len(lines) > 0 {
		t.Errorf("%d differences in %d steps:\n%s", len(lines), len(kafka), strings.Join(lines[:min(len(lines), maxReported)], "\n"))
	}
}

func (d deliberate) checkEachOccurred(t *testing.T) {
	for _, a := range d {
		if !a.occurred {
			t.Errorf("%s: this difference no longer occurs", a.place)
		}
	}
}

func TestTheManualGivesAReasonForEachDifference(t *testing.T) {
	text, err := os.ReadFile(manual)
	broker.Must(t, err)
	_, section, _ := strings.Cut(string(text), "## Differences from Kafka 4.4\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, a := range readDeliberate(t) {
		if !regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(a.row) + `( \| [^|]+){3} \|$`).MatchString(section) {
			t.Errorf("%s: %s has no row %q with both behaviours and a reason", a.place, manual, a.row)
		}
	}
}
