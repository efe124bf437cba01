//go:build linux

package chaos_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// member is a node with its machine.
type member struct {
	*broker.Node
	t   testing.TB
	id  host
	web *http.Client
	// disks has the metadata log on the first.
	disks []*disk
}

func (m *member) String() string { return fmt.Sprint("node ", int(m.id)) }

func (m *member) address(port int) string { return fmt.Sprint(m.id.ip(), ":", port) }

// get returns a page of the node's HTTP listener, if its status is 200.
func (m *member) get(path string) (string, error) {
	response, err := m.web.Get("http://" + httpAddress + path)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, page)
	}
	return string(page), err
}

// sum adds up the series of one metric on a page.
func sum(page, metric string) (total float64) {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, metric+" ") || strings.HasPrefix(line, metric+"{") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			total += value
		}
	}
	return total
}

// watchLog returns a function that tells whether the node has since logged a line with all the parts.
func (m *member) watchLog() (logged func(parts ...string) bool) {
	before, err := m.Log.Stat()
	broker.Must(m.t, err)
	return func(parts ...string) bool {
		since, err := io.ReadAll(io.NewSectionReader(m.Log, before.Size(), 1<<40))
		broker.Must(m.t, err)
		for line := range strings.Lines(string(since)) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return true
			}
		}
		return false
	}
}

// watchLogs is watchLog for any node.
func (c *cluster) watchLogs() (logged func(parts ...string) bool) {
	var logs []func(...string) bool
	for _, m := range c.members {
		logs = append(logs, m.watchLog())
	}
	return func(parts ...string) bool {
		return slices.ContainsFunc(logs, func(logged func(...string) bool) bool { return logged(parts...) })
	}
}

func (m *member) mustRun() {
	m.t.Helper()
	if m.Exited() {
		log, _ := os.ReadFile(m.Log.Name())
		m.t.Fatalf("%s has exited with %d. Its log ends:\n%s", m, m.Wait(), log[max(0, len(log)-4000):])
	}
}
