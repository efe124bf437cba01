package doctor

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

const (
	settingsFile = "/etc/klamm/server.properties"
	// shownUnit is what systemctl prints of the unit, with a drop-in for a second disk.
	shownUnit = "ExecStart={ path=/usr/bin/klamm ; argv[]=/usr/bin/klamm serve " + settingsFile + " ; ignore_errors=no }\n" +
		"MainPID=77\nLimitNOFILE=524288\nUser=root\nReadWritePaths=-/srv/klamm2\nProtectSystem=strict\nStateDirectory=klamm\n"
	mountinfoFile = "proc/self/mountinfo"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func projectFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../..", path))
	must(t, err)
	return string(content)
}

// shippedSysctls is the name and value of each line of the file that the packages install.
func shippedSysctls(t *testing.T) map[string]string {
	t.Helper()
	values := map[string]string{}
	for line := range strings.Lines(projectFile(t, "deploy/sysctl/60-klamm.conf")) {
		if name, value, ok := strings.Cut(line, "="); ok && !strings.HasPrefix(line, "#") {
			values[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return values
}

// A fake is a host that follows the guide: a boot disk, and an NVMe drive for each of two log directories.
type fake struct {
	Host
	t         *testing.T
	overrides []string
	budget    Budget
}

func newFake(t *testing.T) *fake {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	f := &fake{t: t, overrides: []string{"log.dirs=/var/lib/klamm,/srv/klamm2"}, Host: Host{
		root: root, hasCachestat: true, openFiles: 1024, dirtyLimit: 8 << 30, service: parseService(shownUnit, settingsFile),
		clockSynced: func() (bool, error) { return true, nil },
	}}
	f.free(500 << 30)
	for name, value := range shippedSysctls(t) {
		f.setSysctl(name, strings.ReplaceAll(value, " ", "\t"))
	}
	f.setSysctl("kernel.osrelease", "6.12.43+deb13-amd64")
	f.write("proc/swaps", "Filename Type Size Used Priority\n/swapfile file 1024 0 -2")
	f.write("sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never")
	f.write("sys/kernel/mm/transparent_hugepage/defrag", "always defer defer+madvise [madvise] never")
	f.write("sys/devices/system/cpu/cpufreq/policy0/scaling_governor", "performance")
	f.write("sys/devices/system/clocksource/clocksource0/current_clocksource", "tsc")
	f.addDisk("sda", "8:0")
	f.addDisk("nvme0n1", "259:0")
	f.addDisk("nvme1n1", "259:1")
	f.mount("8:0", "/", "ext4", "rw")
	f.mount("259:0", "/var/lib/klamm", "xfs", "rw,inode64")
	f.mount("259:1", "/srv/klamm2", "ext4", "rw,errors=remount-ro")
	return f
}

func (f *fake) write(path, line string) {
	must(f.t, os.MkdirAll(filepath.Dir(f.path(path)), 0o755))
	must(f.t, os.WriteFile(f.path(path), []byte(line+"\n"), 0o644))
}

func (f *fake) link(path, target string) {
	must(f.t, os.MkdirAll(filepath.Dir(f.path(path)), 0o755))
	must(f.t, os.Symlink(f.path(target), f.path(path)))
}

func (f *fake) setSysctl(name, value string) {
	f.write("proc/sys/"+strings.ReplaceAll(name, ".", "/"), value)
}

func (f *fake) free(bytes int64) {
	f.space = func(string) (disk.Space, error) { return disk.Space{Total: 1000 << 30, Free: bytes}, nil }
}

func (f *fake) addDisk(name, number string) {
	for file, value := range map[string]string{"scheduler": "[none] mq-deadline", "read_ahead_kb": "128", "write_cache": "write through"} {
		f.write("sys/devices/"+name+"/queue/"+file, value)
	}
	f.link("sys/dev/block/"+number, "sys/devices/"+name)
}

func (f *fake) addPartition(disk, number string) {
	f.write("sys/devices/"+disk+"/"+disk+"p2/partition", "2")
	f.link("sys/dev/block/"+number, "sys/devices/"+disk+"/"+disk+"p2")
}

func (f *fake) mount(number, point, kind, options string) {
	must(f.t, os.MkdirAll(f.path(point), 0o755))
	f.write(mountinfoFile, fmt.Sprintf("%s\n30 1 %s / %s rw,relatime shared:1 - %s /dev/disk/source %s",
		f.read(mountinfoFile), number, strings.ReplaceAll(point, " ", `\040`), kind, options))
}

func (f *fake) set(overrides ...string) { f.overrides = append(f.overrides, overrides...) }

func (f *fake) options() Options {
	settings, err := config.Load(config.Input{Overrides: f.overrides})
	must(f.t, err)
	return Options{Settings: settings.Broker, Dirs: settings.Broker.LogDirs, Budget: f.budget}
}

func (f *fake) examine() *Report {
	report, err := Examine(f.t.Context(), &f.Host, f.options())
	must(f.t, err)
	return report
}

func TestEachFaultOfAHostIsNamedAndNothingElse(t *testing.T) {
	remount := func(kind, options string) func(*fake) {
		return func(f *fake) { f.mount("259:1", "/srv/klamm2", kind, options) }
	}
	sysctl := func(name, value string) func(*fake) { return func(f *fake) { f.setSysctl(name, value) } }
	file := func(path, line string) func(*fake) { return func(f *fake) { f.write(path, line) } }
	unit := func(changes ...string) func(*fake) {
		return func(f *fake) {
			f.service = parseService(strings.NewReplacer(changes...).Replace(shownUnit), settingsFile)
		}
	}
	for name, c := range map[string]struct {
		spoil func(*fake)
		want  string // a pattern for all the findings that are not ok, a line each
	}{
		"the guide":        {func(*fake) {}, ""},
		"an old kernel":    {sysctl("kernel.osrelease", "4.18.0-553.el8"), "warning kernel  4.18.* syncfs.*"},
		"Linux 5.10":       {sysctl("kernel.osrelease", "5.10.0"), ""},
		"no cachestat":     {func(f *fake) { f.hasCachestat = false }, "notice kernel .*6.5.*"},
		"the unit's limit": {unit("524288", "4096"), "warning open files klamm.service 4096 .*LimitNOFILE.*"},
		"no limit":         {unit("524288", "infinity"), ""},
		"another's unit":   {unit("server.properties", "server.properties.old"), "warning open files this shell 1024 .*ulimit.*"},
		"a hidden disk":    {unit("-/srv/klamm2", "/srv/klamm"), "warning service access /srv/klamm2 .*ReadWritePaths=-/srv/klamm2.*"},
		"a quoted disk":    {unit("-/srv/klamm2", `"/srv/a /srv b" "-/srv/klamm2/"`), ""},
		"a clamped limit":  {file("proc/77/limits", "Max open files    20000    20000    files"), "warning open files klamm.service 20000 .*restart.*"},
		"a loose unit":     {unit("-/srv/klamm2", "", "strict", "full"), ""},
		"another's disk":   {unit("User=root", "User=daemon"), "warning service access /srv/klamm2 not writable by daemon .*"},
		"swapping":         {sysctl(swappiness, "60"), "warning vm.swappiness  60 .*vm.swappiness = 1"},
		"no swap":          {func(f *fake) { f.setSysctl(swappiness, "60"); f.write("proc/swaps", "Filename Type") }, ""},
		"a short backlog":  {sysctl("net.core.somaxconn", "128"), "notice net.core.somaxconn  128 .*16384"},
		"a longer backlog": {sysctl("net.core.somaxconn", "65535"), ""},
		"a small window":   {sysctl("net.ipv4.tcp_wmem", "4096\t16384\t4194304"), "notice net.ipv4.tcp_wmem  4096 16384 4194304 .*"},
		"a garbled value":  {sysctl("net.ipv4.tcp_rmem", "lots"), "unknown net.ipv4.tcp_rmem  not reported "},
		"a capped buffer": {func(f *fake) {
			f.set("socket.send.buffer.bytes=1048576", "socket.receive.buffer.bytes=102400")
			f.setSysctl("net.core.wmem_max", "212992")
			f.setSysctl("net.core.rmem_max", "212992")
		}, "notice net.core.wmem_max .*socket.send.buffer.bytes.*"},
		"few dirty pages":   {func(f *fake) { f.dirtyLimit = 100 << 20 }, "warning dirty limit  100.0 MiB .*64.0 MiB.*"},
		"no dirty limit":    {func(f *fake) { f.dirtyLimit = math.MaxInt64 }, "unknown dirty limit .*"},
		"too much unsynced": {func(f *fake) { f.set("klamm.log.dir.max.unsynced.bytes=5368709120") }, "warning dirty limit .*lower klamm.log.*"},
		"compaction":        {file("sys/kernel/mm/transparent_hugepage/defrag", "[always] defer"), "notice huge pages .*"},
		"one slow core": {file("sys/devices/system/cpu/cpufreq/policy1/scaling_governor", "powersave"),
			"notice cpu governor  performance, powersave .*"},
		"a free clock":     {func(f *fake) { f.clockSynced = func() (bool, error) { return false, nil } }, "warning clock .*chrony.*"},
		"a hidden clock":   {func(f *fake) { f.clockSynced = func() (bool, error) { return false, errors.New("no") } }, "unknown clock  no "},
		"a slow clock":     {file("sys/devices/system/clocksource/clocksource0/current_clocksource", "hpet"), "notice clock source  hpet .*"},
		"NFS":              {remount("nfs4", "rw"), "warning file system /srv/klamm2 nfs4 .*"},
		"FUSE":             {remount("fuse.sshfs", "rw"), "warning file system .*server.*"},
		"no barriers":      {remount("ext4", "rw,discard,nobarrier"), "warning mount options .*without nobarrier.*without discard.*"},
		"read-only":        {remount("ext4", "ro"), "warning mount options .*without ro.*"},
		"discard":          {remount("xfs", "rw,discard"), "notice mount options .*fstrim.*"},
		"a full disk":      {func(f *fake) { f.free(99 << 30); f.set("log.dirs=/srv/klamm2") }, "warning free space .*keep 100.0 GiB free.*"},
		"a scheduler":      {file("sys/devices/nvme1n1/queue/scheduler", "none [bfq]"), "notice scheduler nvme1n1 bfq .*"},
		"no read-ahead":    {file("sys/devices/nvme0n1/queue/read_ahead_kb", "0"), "notice read-ahead /var/lib/klamm 0 B .*nvme0n1.*"},
		"a volatile cache": {file("sys/devices/nvme0n1/queue/write_cache", "write back"), "notice write cache nvme0n1 .*"},
		"memory": {func(f *fake) { f.mount("0:30", "/srv/klamm2", "tmpfs", "rw") },
			"unknown own disk .*\nwarning file system /srv/klamm2 tmpfs .*"},
		"btrfs": {func(f *fake) {
			f.mount("0:31", "/srv/klamm2", "btrfs", "rw")
			f.write("dev/nvme1n1", "")
			f.link("dev/disk/source", "dev/nvme1n1")
			f.link("sys/class/block/nvme1n1", "sys/devices/nvme1n1")
		}, "notice file system /srv/klamm2 btrfs .*"},
		"an unmounted disk": {func(f *fake) { f.service, f.openFiles = nil, minOpenFiles; f.set("log.dirs=/srv/klamm22/data") },
			"notice directory /srv/klamm22/data missing .*under /srv;.*\nnotice own disk .* sda .*root file system.*"},
		"a file":      {func(f *fake) { f.write("srv/x", ""); f.set("log.dirs=/srv/x/data") }, "warning directory .*not a directory.*"},
		"a dead link": {func(f *fake) { f.link("srv/x", "gone"); f.set("log.dirs=/srv/x") }, "warning directory .*link to nothing.*"},
		"a link to a mount with a space": {func(f *fake) {
			f.mount("259:1", "/srv/klamm2/my disk", "zfs", "rw")
			f.link("data", "srv/klamm2/my disk")
			f.set("log.dirs=/data")
		}, "notice file system /srv/klamm2/my disk zfs .*"},
		"two partitions of a disk": {func(f *fake) { f.addPartition("nvme0n1", "259:5"); f.mount("259:5", "/srv/klamm2", "xfs", "rw") },
			"notice own disk /srv/klamm2 nvme0n1 /var/lib/klamm is on the same disk.*"},
		"a volume across both disks": {func(f *fake) {
			f.addDisk("dm-0", "253:0")
			f.addPartition("nvme0n1", "259:5")
			f.link("sys/devices/dm-0/slaves/nvme0n1p2", "sys/dev/block/259:5")
			f.link("sys/devices/dm-0/slaves/nvme1n1", "sys/devices/nvme1n1")
			f.mount("253:0", "/srv/klamm2", "xfs", "rw")
		}, "notice own disk /srv/klamm2 nvme0n1, nvme1n1 .*"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			c.spoil(f)
			var lines []string
			for _, found := range f.examine().Findings {
				if found.Verdict != OK {
					lines = append(lines, fmt.Sprintln(found.Verdict, found.Check, found.Subject, found.Value, found.Remedy))
				}
			}
			if got := strings.TrimSuffix(strings.Join(lines, ""), "\n"); !regexp.MustCompile("^" + c.want + "$").MatchString(got) {
				t.Errorf("found:\n%s\nwant:\n%s", got, c.want)
			}
		})
	}
}

func TestAHostWithoutProcAndSysPassesNoCheckThatNeedsThem(t *testing.T) {
	f := newFake(t)
	must(t, errors.Join(os.RemoveAll(f.path("proc")), os.RemoveAll(f.path("sys"))))
	for _, found := range f.examine().Findings {
		needsNoFile := slices.Contains([]string{"open files", "dirty limit", "clock", "directory", "service access"}, found.Check)
		if !needsNoFile && found.Verdict != Unknown {
			t.Errorf("found %+v", found)
		}
	}
}

func TestTheGuideTheShippedFilesAndTheChecksAgree(t *testing.T) {
	guide, shipped := projectFile(t, "docs/bare-metal.md"), shippedSysctls(t)
	for _, s := range sysctls {
		if shipped[s.name] != s.advised || !strings.Contains(guide, fmt.Sprintf("| `%s` | `%s` |", s.name, s.advised)) {
			t.Errorf("%s is advised as %q, which the sysctl file or the guide does not say", s.name, s.advised)
		}
	}
	if len(shipped) != len(sysctls) {
		t.Errorf("not all of %v are checked", shipped)
	}
	for _, harmful := range harmfulOptions {
		for _, name := range harmful.names {
			if !strings.Contains(guide, "`"+name+"`") {
				t.Errorf("the guide does not name the mount option %s", name)
			}
		}
	}

	f := newFake(t)
	f.set("socket.send.buffer.bytes=1", "socket.receive.buffer.bytes=1")
	f.budget = Budget{Bytes: 1}
	var checked, described []string
	for _, found := range f.examine().Findings {
		checked = append(checked, found.Check)
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z][a-z0-9_. -]*)` \\|").FindAllStringSubmatch(guide, -1) {
		described = append(described, row[1])
	}
	slices.Sort(checked)
	if slices.Sort(described); !slices.Equal(slices.Compact(checked), described) {
		t.Errorf("the guide's tables have %q, and the checks are %q", described, checked)
	}

	unit := projectFile(t, "deploy/systemd/"+unitName)
	s := parseService(unit, settingsFile)
	if s == nil || s.openFiles < minOpenFiles || !strings.Contains(guide, fmt.Sprint("LimitNOFILE=", s.openFiles)) ||
		!strings.Contains(projectFile(t, "deploy/samples/server.properties"), "\nlog.dirs="+s.stateDirs[0]+"\n") {
		t.Errorf("the unit grants %+v, which the check, the guide or the sample does not expect", s)
	}
}

func FuzzHostsText(f *testing.F) {
	f.Add("30 1 8:1 / /my\\040disk rw shared:1 - ext4 /dev/sda1 rw\n", "/my disk/data")
	f.Add(shownUnit, settingsFile)
	f.Fuzz(func(t *testing.T, text, path string) {
		if m, ok := findMount(text, path); ok && !isWithin(path, m.point) {
			t.Errorf("%q is not under %q", path, m.point)
		}
		if parseService(text, path) != nil && !strings.Contains(text, path) {
			t.Errorf("a unit that does not name %q was taken", path)
		}
	})
}
