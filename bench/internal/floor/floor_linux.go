package floor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/bench/internal/machine"
)

const (
	inFlight = 5
	// A measurement ends at either limit, and so stays in the page cache.
	maxTime  = 400 * time.Millisecond
	maxBytes = 512 << 20
)

// An exchange is one kind of request, and the server's work for it.
type exchange struct {
	request    []byte
	replyBytes int
	// answer gets the whole requests that one read has brought.
	answer func(to socket, requests []byte) error
}

// Measure runs the path "produce" or "fetch" with that many bytes a request, on a file in dir.
func Measure(ctx context.Context, dir, path string, bytes int) (result Result, err error) {
	paths := map[string]func(context.Context, *os.File, int) (exchange, error){"produce": produce, "fetch": fetch}
	prepare := paths[path]
	if prepare == nil || bytes < smallBytes || bytes > logBytes {
		return result, fmt.Errorf("the floor is produce or fetch of %d to %d bytes, not %s of %d",
			smallBytes, logBytes, path, bytes)
	}
	err = machine.WithScratch(dir, func(file *os.File) error {
		e, err := prepare(ctx, file, bytes)
		if err == nil {
			result, err = e.measure(int64(maxBytes / bytes))
		}
		return err
	})
	return result, err
}

func (e exchange) measure(maxRequests int64) (result Result, err error) {
	client, server, err := socketPair()
	if err != nil {
		return result, err
	}
	served := make(chan error)
	go func() {
		served <- onCore(0, func() error {
			before := threadCPU()
			err := e.serve(server)
			result.CPU = threadCPU() - before
			return errors.Join(err, server.Close())
		})
	}()
	start := time.Now()
	err = onCore(1, func() (err error) {
		result.Requests, err = e.drive(client, start.Add(maxTime), maxRequests)
		return err
	})
	result.Wall = time.Since(start)
	err = errors.Join(err, client.Close(), <-served)
	return result, err
}

// gathered is how many requests share a write or a read. A buffer that outgrew the processor's cache would make large
// ones dearer.
func (e exchange) gathered() int { return min(inFlight, 1+(256<<10)/(len(e.request)+1)) }

// drive keeps inFlight requests open until either limit is reached, and returns how many were answered. Like the
// brokers' load, it takes all replies that have come and refills the window in one write, which spares the server too.
func (e exchange) drive(s socket, deadline time.Time, maxRequests int64) (answered int64, err error) {
	requests, replies := slices.Repeat(e.request, e.gathered()), make([]byte, max(e.replyBytes, 64<<10))
	for sent, received := int64(0), int64(0); err == nil; answered = received / int64(e.replyBytes) {
		switch count := min(inFlight-(sent-answered), maxRequests-sent, int64(e.gathered())); {
		case count > 0 && time.Now().Before(deadline):
			err = s.send(requests[:int(count)*len(e.request)], 0)
			sent += count
		case sent == answered:
			return answered, nil
		default:
			var arrived int
			arrived, err = s.Read(replies)
			received += int64(arrived)
		}
	}
	return 0, err
}

func (e exchange) serve(s socket) error {
	size := len(e.request)
	buffer := make([]byte, size*e.gathered())
	for held := 0; ; {
		count, err := io.ReadAtLeast(s, buffer[held:], size-held)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		end := held + count
		whole := end / size * size
		if err := e.answer(s, buffer[:whole]); err != nil {
			return err
		}
		held = copy(buffer, buffer[whole:end])
	}
}

// onCore runs work on a thread that stays on one of the cores that this program may use.
func onCore(index int, work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, chosen unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for core, skip := 0, index%allowed.Count(); chosen.Count() == 0; core++ {
		if allowed.IsSet(core) {
			if skip--; skip < 0 {
				chosen.Set(core)
			}
		}
	}
	return errors.Join(unix.SchedSetaffinity(0, &chosen), work(), unix.SchedSetaffinity(0, &allowed))
}

func threadCPU() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // every Linux has this clock
	return time.Duration(used.Nano())
}
