package doctor

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/disk"
)

// ThisHost is the machine that runs this process. The settings file, if any, says whether klamm.service is meant.
func ThisHost(ctx context.Context, settingsFile string) (*Host, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return nil, os.NewSyscallError("getrlimit", err)
	}
	return &Host{
		root:         "/",
		hasCachestat: disk.OS{}.SeesCache(),
		openFiles:    limit.Max, // Go raises its own limit to this
		dirtyLimit:   disk.DirtyLimit(),
		clockSynced:  clockSynced,
		space:        disk.OS{}.Space,
		service:      findService(ctx, settingsFile),
	}, nil
}

func clockSynced() (bool, error) {
	const unsetError = 16_000_000 // microseconds: where the kernel's estimate ends up if nothing corrects the clock
	var clock unix.Timex          // with no modes, the call only reads
	_, err := unix.Adjtimex(&clock)
	return clock.Maxerror < unsetError, os.NewSyscallError("adjtimex", err)
}

// openNameless makes a file on the file system of dir that has no name, and so cannot outlive this process. It is
// opened again as a segment is, so that the broker's own calls are measured.
func openNameless(dir string) (disk.File, error) {
	nameless, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_RDWR|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = nameless.Close() }() // nothing was written through it
	return disk.OS{}.Open(fmt.Sprint("/proc/self/fd/", nameless.Fd()))
}
