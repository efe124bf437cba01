// Package doctor checks a Linux host against docs/bare-metal.md, and measures its disks. It changes nothing.
package doctor

import (
	"context"
	"fmt"

	"github.com/klamm-io/klamm/internal/config"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Notice  Verdict = "notice"  // it costs speed or headroom
	Warning Verdict = "warning" // the node may fail, stall or lose data
	Unknown Verdict = "unknown" // the host does not say, or the check could not run
)

// Finding is one check of the host, a directory or a device.
type Finding struct {
	Check   string  `json:"check"`
	Subject string  `json:"subject,omitempty"`
	Verdict Verdict `json:"verdict"`
	Value   string  `json:"value"`
	Remedy  string  `json:"remedy,omitempty"`
}

// Report is all that was found.
type Report struct {
	Findings     []Finding     `json:"checks"`
	Measurements []Measurement `json:"measurements"`
}

// Count is how many findings have a verdict.
func (r *Report) Count(verdict Verdict) (count int) {
	for _, finding := range r.Findings {
		if finding.Verdict == verdict {
			count++
		}
	}
	return count
}

// Options is what to examine.
type Options struct {
	Settings *config.Broker
	Dirs     []string // those that the node's roles use
	Budget   Budget   // the zero value measures nothing
}

type examination struct {
	Options
	host   *Host
	report Report
}

// Examine runs every check. It fails only if the context ends.
func Examine(ctx context.Context, host *Host, options Options) (*Report, error) {
	e := &examination{Options: options, host: host, report: Report{Measurements: []Measurement{}}}
	e.checkKernel()
	e.checkOpenFiles()
	e.checkSysctls()
	e.checkSocketBuffers()
	e.checkDirtyLimit()
	e.checkHugePages()
	e.checkGovernor()
	e.checkClock()
	e.checkStorage(ctx)
	return &e.report, ctx.Err()
}

// begin adds a finding, which is in order until it is given another verdict. It is valid until the next is begun.
func (e *examination) begin(check, subject, value string) *Finding {
	e.report.Findings = append(e.report.Findings, Finding{Check: check, Subject: subject, Verdict: OK, Value: value})
	return &e.report.Findings[len(e.report.Findings)-1]
}

func (f *Finding) advise(verdict Verdict, format string, args ...any) {
	f.Verdict, f.Remedy = verdict, fmt.Sprintf(format, args...)
}

func (f *Finding) unknown(why string) { f.Verdict, f.Value = Unknown, why }
