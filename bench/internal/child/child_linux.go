package child

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// attributes keeps the terminal's Ctrl-C from the child, since this program ends it.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// CPU returns the user and system time of all threads, to the nanosecond. It is 0 once the program has ended.
func (p *Process) CPU() time.Duration {
	// This is how clock_getcpuclockid(3) names the scheduler's clock of a process.
	const schedulerClock = 2
	var used unix.Timespec
	if unix.ClockGettime(int32(^p.command.Process.Pid<<3|schedulerClock), &used) != nil {
		return 0
	}
	return time.Duration(used.Nano())
}

// Resident returns the bytes of memory in use. It is 0 once the program has ended.
func (p *Process) Resident() int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.command.Process.Pid))
	var size, resident int64
	_, _ = fmt.Sscan(string(text), &size, &resident)
	return resident * int64(os.Getpagesize())
}
