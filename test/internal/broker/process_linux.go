package broker

import "syscall"

// diesWithParent covers a test binary that is killed or times out, and so runs no cleanup.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
