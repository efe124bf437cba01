package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	unitName         = "klamm.service"
	systemctlTimeout = 5 * time.Second
	// minOpenFiles leaves about 20,000 for segments and 40,000 for connections.
	minOpenFiles = 65536
)

var (
	listedPath    = regexp.MustCompile(`"[^"]*"|\S+`)
	openFilesLine = regexp.MustCompile(`Max open files +(\d+)`)
)

// A service is what systemd grants the node, with every drop-in applied.
type service struct {
	openFiles uint64
	process   string // its id, or 0
	user      string
	confined  bool     // all is read-only but for the two lists
	stateDirs []string // which systemd makes and gives to the user
	writable  []string
}

func findService(ctx context.Context, settingsFile string) *service {
	file, err := filepath.Abs(settingsFile)
	if settingsFile == "" || err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, systemctlTimeout)
	defer cancel()
	// Without systemd nothing is printed, and so no service is found.
	shown, _ := exec.CommandContext(ctx, "systemctl", "show", unitName,
		"--property=ExecStart,MainPID,LimitNOFILE,User,ProtectSystem,StateDirectory,ReadWritePaths").Output()
	return parseService(string(shown), file)
}

func parseService(shown, settingsFile string) *service {
	properties := map[string]string{}
	for line := range strings.Lines(shown) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[name] = value
	}
	if !slices.Contains(strings.Fields(properties["ExecStart"]), settingsFile) {
		return nil
	}
	s := &service{
		openFiles: math.MaxUint64, process: properties["MainPID"], user: properties["User"],
		confined: properties["ProtectSystem"] == "strict",
	}
	if limit, err := strconv.ParseUint(properties["LimitNOFILE"], 10, 64); err == nil { // or it is "infinity"
		s.openFiles = limit
	}
	for name := range strings.FieldsSeq(properties["StateDirectory"]) {
		s.stateDirs = append(s.stateDirs, filepath.Join("/var/lib", name))
	}
	for _, path := range listedPath.FindAllString(properties["ReadWritePaths"], -1) {
		s.writable = append(s.writable, filepath.Clean(strings.TrimLeft(strings.Trim(path, `"`), "-+")))
	}
	return s
}

func (e *examination) checkOpenFiles() {
	limit, whose, how := e.host.openFiles, "this shell", "raise `ulimit -Hn`"
	if s := e.host.service; s != nil {
		limit, whose, how = s.openFiles, unitName, "raise LimitNOFILE with `systemctl edit klamm`"
		// A running node may have less: systemd grants what it can without a word, and a change needs a restart.
		if line := openFilesLine.FindStringSubmatch(e.host.read("proc", s.process, "limits")); line != nil {
			if granted, _ := strconv.ParseUint(line[1], 10, 64); granted < min(limit, minOpenFiles) {
				limit, how = granted, "restart the node, and if it still gets less than LimitNOFILE, raise systemd's own limit"
			}
		}
	}
	if f := e.begin("open files", whose, fmt.Sprint(limit)); limit < minOpenFiles {
		f.advise(Warning, "segments and connections share this limit; %s to %d or more", how, minOpenFiles)
	}
}

// checkAccess finds the two usual mistakes with a further disk: the unit hides it, or root still owns it.
func (e *examination) checkAccess(dir directory) {
	s := e.host.service
	if s == nil {
		return
	}
	holds := func(parent string) bool { return isWithin(dir.path, parent) || isWithin(dir.nearest, parent) }
	f := e.begin("service access", dir.path, "writable")
	switch {
	case slices.Contains(s.stateDirs, dir.path), !dir.exists && slices.ContainsFunc(s.stateDirs, holds):
	case s.confined && !slices.ContainsFunc(slices.Concat(s.stateDirs, s.writable), holds):
		f.Value = "read-only for " + unitName
		f.advise(Warning, "add ReadWritePaths=-%s with `systemctl edit klamm`", dir.path)
	case !mayWrite(s.user, dir.info):
		f.Value = "not writable by " + s.user
		f.advise(Warning, "make the directory, and give it to %s with chown", s.user)
	}
}

// mayWrite is false only if the mode surely forbids it: groups and ACLs get the benefit of the doubt.
func mayWrite(name string, dir fs.FileInfo) bool {
	account, err := user.Lookup(name)
	if err != nil || account.Uid == "0" || dir.Mode()&0o022 != 0 {
		return true
	}
	return account.Uid == fmt.Sprint(dir.Sys().(*syscall.Stat_t).Uid)
}
