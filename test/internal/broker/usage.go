package broker

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// Usage is what a process takes of the machine. One that has ended has only its CPU time.
type Usage struct {
	CPU                  time.Duration
	ResidentMiB, PeakMiB int
	Descriptors          int
}

// Usage asks Linux what the process has taken.
func (p *Process) Usage() Usage {
	p.t.Helper()
	if p.Exited() {
		return Usage{CPU: p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()}
	}
	after := func(file, label string) []string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.ID(), file))
		Must(p.t, err)
		_, rest, _ := strings.Cut(string(text), label)
		return strings.Fields(rest)
	}
	var user, system, residentKiB, peakKiB int
	stat := after("stat", ")")
	_, err := fmt.Sscan(strings.Join([]string{stat[11], stat[12], after("status", "VmRSS:")[0], after("status", "VmHWM:")[0]}, " "),
		&user, &system, &residentKiB, &peakKiB)
	Must(p.t, err)
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.ID()))
	Must(p.t, err)
	return Usage{time.Duration(user+system) * clockTick, residentKiB >> 10, peakKiB >> 10, len(descriptors)}
}
