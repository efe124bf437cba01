package pipelines_test

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// A postgresServer listens on loopback, and lets the user postgres in without a password.
type postgresServer struct {
	t              *testing.T
	programs, port string
}

func startPostgres(t *testing.T) postgresServer {
	t.Helper()
	_, port, _ := strings.Cut(broker.FreeAddress(t), ":")
	p := postgresServer{t: t, programs: postgresPrograms(t), port: port}
	dir := t.TempDir()
	wrapper := postgresOwner(t, dir)
	command := func(program, line string) broker.Command {
		args := slices.Concat(wrapper, []string{filepath.Join(p.programs, program), "-D", dir}, strings.Fields(line))
		return broker.Command{Args: args, Dir: dir}
	}
	command("initdb", "--username=postgres --auth=trust --encoding=UTF8 --locale=C --no-sync").Run(t)
	server := command("postgres", "-h 127.0.0.1 -p "+port+
		" --unix_socket_directories= --wal_level=logical --fsync=off --shared_buffers=16MB").Start(t)
	t.Cleanup(func() { // SIGKILL would leave its shared memory behind
		server.Signal(syscall.SIGQUIT)
		server.Wait()
	})
	server.AwaitOutput("ready to accept connections")
	return p
}

// postgresPrograms is the folder of the server's programs, which Debian keeps off the PATH.
func postgresPrograms(t *testing.T) string {
	t.Helper()
	debian, err := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	broker.Must(t, err)
	for _, name := range append(debian, "initdb") {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Dir(path)
		}
	}
	t.Fatal("PostgreSQL is missing: run test/install-pipeline-tools")
	return ""
}

// postgresOwner gives the folder to nobody if the tests run as root, whom PostgreSQL refuses. It returns the command
// that runs a program as the folder's owner.
func postgresOwner(t *testing.T, dir string) []string {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	broker.Must(t, err)
	id, err := strconv.Atoi(nobody.Uid)
	broker.Must(t, err)
	broker.Must(t, os.Chown(dir, id, -1))
	broker.Must(t, os.Chmod(filepath.Dir(dir), 0o711)) // the parent of this test's temporary folders
	return []string{"setpriv", "--reuid", nobody.Uid, "--regid", nobody.Gid, "--clear-groups", "--pdeathsig", "keep"}
}

func (p postgresServer) psql(args ...string) broker.Command {
	return broker.Command{Env: []string{"PGCLIENTENCODING=UTF8"}, Args: append([]string{
		filepath.Join(p.programs, "psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1",
		"postgresql://postgres@127.0.0.1:" + p.port + "/postgres",
	}, args...)}
}

// query returns the rows of the last statement, one to a line.
func (p postgresServer) query(statements string) string {
	p.t.Helper()
	return strings.TrimSpace(p.psql("--command", statements).Run(p.t))
}
