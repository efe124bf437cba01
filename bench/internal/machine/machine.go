// Package machine describes this host, and brings its memory and disk into the same state before each round.
package machine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	chunkBytes = 1 << 20
	// diskLap is how much DiskRate writes between two syncs.
	diskLap = 1 << 30
)

// Describe names the processor, the memory and the system, as far as the system tells.
func Describe() string {
	text := fmt.Sprintf("%d cores of %s", runtime.GOMAXPROCS(0),
		cmp.Or(find("/proc/cpuinfo", `model name\s*: (.+)`), runtime.GOARCH))
	if bytes := memory("MemTotal"); bytes > 0 {
		text += fmt.Sprintf(", %d GiB of memory", bytes>>30)
	}
	return text + ", " + cmp.Or(find("/proc/version", `^(Linux version [\d.]+)`), runtime.GOOS)
}

func find(path, pattern string) string {
	text, _ := os.ReadFile(path) // only Linux has it
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func memory(field string) int64 {
	kibibytes, _ := strconv.ParseInt(find("/proc/meminfo", field+`:\s*(\d+)`), 10, 64)
	return kibibytes << 10
}

// Require fails if the file system of dir has less than bytes free.
func Require(dir string, bytes int64) error {
	space, err := disk.OS{}.Space(dir)
	if err == nil && space.Free < bytes {
		return fmt.Errorf("%s has %.1f GiB free and this needs %.1f; make room, or give --data a larger disk",
			dir, float64(space.Free)/(1<<30), float64(bytes)/(1<<30))
	}
	return err
}

// Settle prepares for a round that writes about this many bytes. It writes back what earlier rounds left, so that
// no side pays for another. Then it fills and frees that much page cache: a virtual machine may have handed its free
// pages to the host, and their first use then costs five times as much.
func Settle(ctx context.Context, dir string, bytes int64) error {
	if err := (disk.OS{}).SyncAll(dir); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// Beyond about a tenth of the memory Linux would start to write the pages back.
	return WithScratch(dir, func(file *os.File) error { return Fill(ctx, file, min(bytes, memory("MemAvailable")/10)) })
}

// DiskRate writes and syncs for about the duration, and returns the bytes a second.
func DiskRate(ctx context.Context, dir string, duration time.Duration) (float64, error) {
	var written int64
	start := time.Now()
	for ; time.Since(start) < duration; written += diskLap {
		err := WithScratch(dir, func(file *os.File) error { return errors.Join(Fill(ctx, file, diskLap), file.Sync()) })
		if err != nil {
			return 0, err
		}
	}
	return float64(written) / time.Since(start).Seconds(), nil
}

// WithScratch lends a file that has no name, so that nothing stays behind.
func WithScratch(dir string, use func(*os.File) error) error {
	file, err := os.CreateTemp(dir, "scratch")
	if err != nil {
		return err
	}
	return errors.Join(os.Remove(file.Name()), use(file), file.Close())
}

// Fill appends random bytes, in whole mebibytes.
func Fill(ctx context.Context, file *os.File, bytes int64) error {
	chunk := make([]byte, chunkBytes)
	_, _ = rand.Read(chunk) // it never fails
	for ; bytes > 0 && ctx.Err() == nil; bytes -= chunkBytes {
		if _, err := file.Write(chunk); err != nil {
			return err
		}
	}
	return ctx.Err()
}
