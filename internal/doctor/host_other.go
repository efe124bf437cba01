//go:build !linux

package doctor

import (
	"context"
	"errors"

	"github.com/klamm-io/klamm/internal/disk"
)

var errNotLinux = errors.New("only a Linux host can be checked")

// ThisHost fails, since every check is of Linux.
func ThisHost(context.Context, string) (*Host, error) { return nil, errNotLinux }

func openNameless(string) (disk.File, error) { return nil, errNotLinux }
