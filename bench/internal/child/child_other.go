//go:build !linux

package child

import (
	"syscall"
	"time"
)

func attributes() *syscall.SysProcAttr { return nil }

// CPU is measured only on Linux.
func (*Process) CPU() time.Duration { return 0 }

// Resident is measured only on Linux.
func (*Process) Resident() int64 { return 0 }
