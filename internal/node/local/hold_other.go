//go:build !linux

package local

import "io"

// holdFreePort leaves the choice to the listener, since only Linux lets a second socket keep its port.
func holdFreePort() (port int, hold io.Closer, err error) { return 0, io.NopCloser(nil), nil }
