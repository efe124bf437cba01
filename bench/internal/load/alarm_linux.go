package load

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm sleeps to the microsecond, and holds no thread meanwhile. Go's own timers wait in whole milliseconds on Linux.
type alarm struct {
	fd     int
	file   *os.File
	ctx    context.Context
	detach func() bool
	ticks  [8]byte
}

func newAlarm(ctx context.Context) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	a := &alarm{fd: fd, file: os.NewFile(uintptr(fd), "alarm"), ctx: ctx}
	a.detach = context.AfterFunc(ctx, func() { _ = a.file.SetReadDeadline(time.Unix(1, 0)) }) // fails only once closed
	return a, nil
}

func (a *alarm) sleep(duration time.Duration) error {
	once := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(duration))}
	if err := unix.TimerfdSettime(a.fd, 0, &once, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	if _, err := a.file.Read(a.ticks[:]); a.ctx.Err() == nil {
		return err
	}
	return a.ctx.Err()
}

func (a *alarm) close() {
	a.detach()
	_ = a.file.Close() // nothing was written
}
