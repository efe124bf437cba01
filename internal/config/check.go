package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Verdict is what becomes of a setting at a start.
type Verdict string

const (
	Honoured      Verdict = "honoured"
	WithoutEffect Verdict = "without effect"
	Refused       Verdict = "refused"
)

// Finding is the verdict on one key. A refusal that is about no single key has none.
type Finding struct {
	Key     string  `json:"key"`
	Verdict Verdict `json:"verdict"`
	Remedy  string  `json:"remedy,omitempty"`
}

// Report is what a start would make of the static settings. It holds no secret.
type Report struct {
	// Findings are sorted by key.
	Findings []Finding `json:"settings"`
	Remarks  []string  `json:"remarks"`
}

// Check is Load for those who want a verdict on each key. Settings that load go to open, which tries the files that
// they name. Check fails only if the input cannot be read.
func Check(in Input, open func(*Settings) error) (Report, error) {
	l, err := load(in)
	if err != nil {
		return Report{}, err
	}
	settings, refusal := l.finish()
	if refusal == nil {
		refusal = settings.Conceal(open(settings))
	}
	report, findings := Report{Findings: []Finding{}, Remarks: []string{}}, map[string]Finding{}
	for key, raw := range l.providers.given {
		if !isStrayValue(key, raw) {
			findings[key] = Finding{Key: key, Verdict: Honoured}
		}
	}
	for _, notice := range l.notices {
		if notice.Key == "" {
			report.Remarks = append(report.Remarks, notice.Text)
		} else {
			findings[notice.Key] = Finding{notice.Key, WithoutEffect, notice.Text}
		}
	}
	for _, problem := range linesOf(refusal) {
		key, remedy := l.blame(problem)
		report.Findings = append(report.Findings, Finding{key, Refused, remedy})
		delete(findings, key)
	}
	report.Findings = slices.AppendSeq(report.Findings, maps.Values(findings))
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return strings.Compare(a.Key, b.Key) })
	return report, nil
}

func linesOf(err error) []string {
	if err == nil {
		return nil
	}
	return strings.Split(err.Error(), "\n")
}

// listenerProblem has a listener's name, and the first word after that and a mechanism.
var listenerProblem = regexp.MustCompile(`^listener (\S+): (?:[A-Z]+: )?([a-z.]+)`)

// blame finds the setting that a problem begins with, if it does.
func (l *loader) blame(problem string) (key, remedy string) {
	if parts := listenerProblem.FindStringSubmatch(problem); parts != nil {
		if key := newReader(l.Settings).forListener(parts[1]).key(parts[2]); l.IsSet(key) {
			return key, problem
		}
	}
	if end := strings.IndexAny(problem, "=:"); end > 0 && findBrokerKey(problem[:end]) != nil {
		return problem[:end], strings.TrimSpace(problem[end+1:])
	}
	return "", problem
}

// Count returns how many findings have a verdict.
func (r Report) Count(verdict Verdict) (count int) {
	for _, finding := range r.Findings {
		if finding.Verdict == verdict {
			count++
		}
	}
	return count
}
