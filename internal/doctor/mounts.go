package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxStacking is how many layers of RAID, LVM and encryption are looked through.
const maxStacking = 8

type mount struct {
	device, point, kind, source string // the device is MAJOR:MINOR
	options                     []string
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// findMount returns the mount that holds a path without links, given the text of /proc/self/mountinfo.
func findMount(mountinfo, path string) (found mount, ok bool) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		place, system := strings.Split(before, " "), strings.Split(after, " ")
		if len(place) < 6 || len(system) < 3 {
			continue
		}
		if point := unescapeMount.Replace(place[4]); isWithin(path, point) && len(point) >= len(found.point) {
			found, ok = mount{
				device: place[2], point: point, kind: system[0], source: unescapeMount.Replace(system[1]),
				options: slices.Compact(slices.Sorted(strings.SplitSeq(place[5]+","+system[2], ","))),
			}, true
		}
	}
	return found, ok
}

// blockDevice is the folder in /sys of the device that is mounted, or nothing.
func (h *Host) blockDevice(m mount) string {
	if device := wholeDevice(h.path("sys/dev/block", m.device)); device != "" {
		return device
	}
	source, err := filepath.EvalSymlinks(h.path(m.source)) // btrfs has device numbers of its own
	if err != nil || !isWithin(m.source, "/dev") {
		return ""
	}
	return wholeDevice(h.path("sys/class/block", filepath.Base(source)))
}

// wholeDevice follows a link in /sys, and goes from a partition to its disk.
func wholeDevice(link string) string {
	device, err := filepath.EvalSymlinks(link)
	if err != nil {
		return ""
	}
	if readTrimmed(filepath.Join(device, "partition")) != "" {
		return filepath.Dir(device)
	}
	return device
}

// drivesUnder lists the devices at the bottom of a stack.
func drivesUnder(device string, depth int) (drives []string) {
	if device == "" {
		return nil
	}
	lower, _ := os.ReadDir(filepath.Join(device, "slaves"))
	if len(lower) == 0 || depth == maxStacking {
		return []string{device}
	}
	for _, entry := range lower {
		drives = append(drives, drivesUnder(wholeDevice(filepath.Join(device, "slaves", entry.Name())), depth+1)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(drives)))
}
