package doctor

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/phrase"
)

// minUnsyncedBytes is the least that a directory is allowed by default, however low the kernel's limit is.
const minUnsyncedBytes = 64 << 20

func (e *examination) checkKernel() {
	release := e.host.sysctl("kernel.osrelease")
	f := e.begin("kernel", "", release)
	var major, minor int
	switch _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); {
	case err != nil:
		f.unknown(unreported)
	case major < 5 || major == 5 && minor < 8:
		f.advise(Warning, "before Linux 5.8 syncfs hides write errors, and checkpoints rely on it; upgrade the kernel")
	case !e.host.hasCachestat:
		f.advise(Notice, "without cachestat every read of older records goes through a worker; use Linux 6.5 or later")
	}
}

// A sysctl is a line of deploy/sysctl/60-klamm.conf.
type sysctl struct {
	name, advised string
	suffices      func(found, advised int64) bool
	verdict       Verdict
	harm          string
}

const swappiness = "vm.swappiness"

func atLeast(found, advised int64) bool { return found >= advised }
func atMost(found, advised int64) bool  { return found <= advised }

var sysctls = []sysctl{
	{swappiness, "1", atMost, Warning, "an event loop that waits for swap stalls all its connections"},
	{"net.core.somaxconn", "16384", atLeast, Notice, "clients that come back at once may overflow the backlog"},
	{"net.ipv4.tcp_rmem", "4096 131072 33554432", atLeast, Notice, "a small window slows distant replicas and producers"},
	{"net.ipv4.tcp_wmem", "4096 16384 16777216", atLeast, Notice, "a small window slows distant replicas and consumers"},
	{"net.ipv4.tcp_slow_start_after_idle", "0", atMost, Notice, "each burst after a pause starts slowly"},
}

func (e *examination) checkSysctls() {
	for _, s := range sysctls {
		f := e.begin(s.name, "", e.host.sysctl(s.name))
		advised, _ := lastNumber(s.advised)
		switch found, ok := lastNumber(f.Value); {
		case !ok:
			f.unknown(unreported)
		case s.name == swappiness && !strings.Contains(e.host.read("proc/swaps"), "\n"): // only its heading
			f.Value += ", and no swap"
		case !s.suffices(found, advised):
			f.advise(s.verdict, "%s; set %s = %s", s.harm, s.name, s.advised)
		}
	}
}

// checkSocketBuffers is for fixed sizes, which the kernel cuts down without a word.
func (e *examination) checkSocketBuffers() {
	for _, buffer := range []struct {
		limit, setting string
		wanted         int
	}{
		{"net.core.rmem_max", "socket.receive.buffer.bytes", e.Settings.Network.ReceiveBufferBytes},
		{"net.core.wmem_max", "socket.send.buffer.bytes", e.Settings.Network.SendBufferBytes},
	} {
		if buffer.wanted <= 0 {
			continue
		}
		f := e.begin(buffer.limit, "", e.host.sysctl(buffer.limit))
		if limit, ok := lastNumber(f.Value); !ok {
			f.unknown(unreported)
		} else if limit < int64(buffer.wanted) {
			f.advise(Notice, "this caps %s; remove that setting, or set %s = %d", buffer.setting, buffer.limit, buffer.wanted)
		}
	}
}

func (e *examination) checkDirtyLimit() {
	if !e.Settings.IsBroker {
		return
	}
	each, remedy := int64(minUnsyncedBytes), "raise vm.dirty_bytes and vm.dirty_background_bytes, or their ratios"
	if set := e.Settings.Storage.MaxUnsyncedBytes; set > 0 {
		each, remedy = set, "lower klamm.log.dir.max.unsynced.bytes, or "+remedy
	}
	switch f := e.begin("dirty limit", "", phrase.Bytes(e.host.dirtyLimit)); {
	case e.host.dirtyLimit == math.MaxInt64:
		f.unknown(unreported)
	case e.host.dirtyLimit/int64(len(e.Settings.LogDirs)) < each:
		f.advise(Warning, "the kernel stalls the event loops before each directory has its %s unsynced; %s",
			phrase.Bytes(each), remedy)
	}
}

func (e *examination) checkHugePages() {
	const dir = "sys/kernel/mm/transparent_hugepage"
	enabled, defrag := chosen(e.host.read(dir, "enabled")), chosen(e.host.read(dir, "defrag"))
	switch f := e.begin("huge pages", "", enabled+", defrag "+defrag); {
	case enabled == "":
		f.unknown(unreported)
	case enabled == "always" && defrag == "always":
		f.advise(Notice, "the page cache fills memory, so page faults wait for compaction; write defer+madvise to /%s/defrag", dir)
	}
}

func (e *examination) checkGovernor() {
	files, _ := filepath.Glob(e.host.path("sys/devices/system/cpu/cpufreq/policy*/scaling_governor"))
	var governors []string
	for _, file := range files {
		if governor := readTrimmed(file); governor != "" && !slices.Contains(governors, governor) {
			governors = append(governors, governor)
		}
	}
	switch f := e.begin("cpu governor", "", strings.Join(governors, ", ")); f.Value {
	case "":
		f.unknown(unreported)
	case "performance":
	default:
		f.advise(Notice, "event loops sleep between requests, and wake on a slowed core; run `cpupower frequency-set -g performance`")
	}
}

func (e *examination) checkClock() {
	f := e.begin("clock", "", "synchronized")
	if synced, err := e.host.clockSynced(); err != nil {
		f.unknown(err.Error())
	} else if !synced {
		f.Value = "not synchronized"
		f.advise(Warning, "retention, timestamp limits and logins go by the clock; run chrony or systemd-timesyncd")
	}
	source := e.host.read("sys/devices/system/clocksource/clocksource0/current_clocksource")
	switch f = e.begin("clock source", "", source); source {
	case "":
		f.unknown(unreported)
	case "hpet", "acpi_pm", "jiffies":
		f.advise(Notice, "every request reads the clock, and this one is slow or coarse; see in dmesg why the kernel does not use tsc")
	}
}
