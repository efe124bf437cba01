package install_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// overlay returns a root that looks like this machine's and keeps all changes in memory. Its systemctl only takes notes.
func overlay(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "mount", "-t", "tmpfs", "scratch", dir)
	t.Cleanup(func() { broker.Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	broker.Command{Dir: dir, Args: []string{"sh", "-ec", `
		mkdir root upper work
		mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
		mount -t proc proc root/proc
		touch root/dev/null
		mount --bind /dev/null root/dev/null
		mkdir -p root/run/systemd/system
		rm -f root/usr/bin/systemctl`}}.Run(t)
	root := filepath.Join(dir, "root")
	writeFile(t, root+"/usr/bin/systemctl", "#!/bin/sh\necho \"$*\" >>/systemctl.log\n", 0o755)
	return root
}

func TestPackagesKeepSettingsAndData(t *testing.T) {
	for _, manager := range []struct{ format, install, upgrade, remove string }{
		{"deb", "dpkg --install /klamm.deb", "dpkg --install /klamm.deb", "dpkg --purge klamm"},
		// Debian's database of rpm knows of no useradd.
		{"rpm", "rpm --install --nodeps /klamm.rpm", "rpm --upgrade --replacepkgs --nodeps /klamm.rpm", "rpm --erase klamm"},
	} {
		t.Run(manager.format, func(t *testing.T) {
			root := overlay(t)
			shell := func(line string) string { return run(t, "chroot", root, "sh", "-ec", line) }
			serve := func() *broker.Process {
				unit := readFile(t, root, "usr/lib/systemd/system/klamm.service")
				value := func(key string) string {
					return regexp.MustCompile("(?m)^" + key + "=(.*)$").FindStringSubmatch(unit)[1]
				}
				node := broker.Command{Args: slices.Concat([]string{"chroot", "--userspec", value("User") + ":" + value("Group"), root},
					strings.Fields(value("ExecStart")))}.Start(t)
				node.AwaitOutput(broker.Greeting)
				return node
			}
			run(t, "cp", artefact(t, "."+manager.format), root+"/klamm."+manager.format)

			shell(manager.install)
			broker.Contains(t, shell("stat -c '%n %U:%G %a' /etc/klamm/server.properties /var/lib/klamm"),
				"server.properties root:klamm 640", "/var/lib/klamm klamm:klamm 750")
			shell("cd /usr/bin; ls " + strings.Join(programs(t), " ") + " /usr/lib/sysctl.d/60-klamm.conf /usr/share/klamm/samples/three-hosts")
			node := serve()
			value := roundTrip(t, usualAddress, "greetings")

			shell("echo klamm.create.topics=added >>/etc/klamm/server.properties")
			shell(manager.upgrade)
			node.Stop()
			node = serve()
			expectTopic(t, usualAddress, "added", 1, 1)
			node.Stop()
			if calls := readFile(t, root, "systemctl.log"); strings.ReplaceAll(calls, "daemon-reload\n", "") != "" {
				t.Errorf("installing and upgrading told systemd:\n%s", calls)
			}

			shell(manager.remove)
			broker.Contains(t, readFile(t, root, "systemctl.log"), "disable --now klamm.service")
			if _, err := os.Stat(root + "/usr/bin/klamm"); !os.IsNotExist(err) {
				t.Errorf("the program after the removal: %v", err)
			}
			shell(manager.install)
			node = serve()
			expectRecord(t, usualAddress, "greetings", value)
			node.Stop()
		})
	}
}

func TestPackagesDescribeThemselves(t *testing.T) {
	for _, deb := range artefacts(t, "*.deb") {
		version, arch := nameOf(deb)
		ordered := strings.ReplaceAll(strings.Replace(version, "-", "~", 1), "-", ".") + "-1"
		broker.Contains(t, run(t, "dpkg-deb", "--field", deb),
			"Version: "+ordered+"\n", "Architecture: "+arch+"\n", "Maintainer: The Klamm authors\n")
		broker.Contains(t, run(t, "dpkg-deb", "--info", deb, "conffiles"), "/etc/klamm/server.properties")

		rpm, rpmArch := strings.TrimSuffix(deb, "deb")+"rpm", map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch]
		described := run(t, "rpm", "--dbpath", t.TempDir(), "--query", "--package", rpm,
			"--queryformat", `%{NVRA}\n[%{FILENAMES} %{FILEFLAGS:fflags}\n]`)
		broker.Contains(t, described, "klamm-"+ordered+"."+rpmArch+"\n", "/etc/klamm/server.properties cn\n")
		for _, shared := range []string{"/usr", "/usr/bin", "/usr/share", "/usr/share/doc", "/etc", "/var/lib/klamm"} {
			if strings.Contains(described, "\n"+shared+" ") {
				t.Errorf("the rpm owns %s", shared)
			}
		}
	}
}
