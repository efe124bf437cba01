//go:build !linux

package broker

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
