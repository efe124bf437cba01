package doctor

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
)

// unreported is the value of a check whose file in /proc or /sys is missing or makes no sense.
const unreported = "not reported"

// Host is a machine's files, and the facts about it that no file has.
type Host struct {
	root         string // of /proc, /sys and the directories
	hasCachestat bool
	openFiles    uint64 // this process's hard limit
	dirtyLimit   int64
	clockSynced  func() (bool, error)
	space        func(dir string) (disk.Space, error)
	service      *service // nil unless klamm.service runs the settings in question
}

func (h *Host) path(parts ...string) string {
	return filepath.Join(h.root, filepath.Join(parts...))
}

// read returns nothing for a file that cannot be read.
func (h *Host) read(parts ...string) string { return readTrimmed(h.path(parts...)) }

func readTrimmed(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}

func (h *Host) sysctl(name string) string {
	return strings.Join(strings.Fields(h.read("proc/sys", strings.ReplaceAll(name, ".", "/"))), " ")
}

// lastNumber is a sysctl's value, or the upper bound of one that has three.
func lastNumber(value string) (number int64, ok bool) {
	number, err := strconv.ParseInt(value[strings.LastIndex(value, " ")+1:], 10, 64)
	return number, err == nil
}

// chosen is the word in brackets of a list such as "always [madvise] never". A list of one may have none.
func chosen(list string) string {
	if _, rest, found := strings.Cut(list, "["); found {
		list, _, _ = strings.Cut(rest, "]")
	}
	return list
}

func isWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
