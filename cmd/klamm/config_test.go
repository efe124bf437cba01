package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, lines []string, parts ...string) {
	t.Helper()
	file := strings.TrimPrefix(writeSettings(t, lines...), " -c")
	printed := strings.Join(strings.Fields(expect(t, "config check"+file)), " ")
	for _, part := range parts {
		if !strings.Contains(printed, part) {
			t.Errorf("no %q in: %s", part, printed)
		}
	}
}

func TestConfigCheckListsEachKeyAndStartsNothing(t *testing.T) {
	dir := t.TempDir()
	check(t, []string{
		"log.dirs=" + filepath.Join(dir, "data"), "klamm.audit.file=" + filepath.Join(dir, "audit"),
		"log.retention.hour=1", "\\u001b[2J=1",
	}, "log.dirs honoured", "log.retention.hour without effect it is unknown; did you mean log.retention.hours?",
		`"\x1b[2j" without effect`, "2 honoured, 2 without effect, 0 refused. [ok]")
	if made, err := os.ReadDir(dir); err != nil || len(made) > 0 {
		t.Errorf("the check made %v, %v", made, err)
	}
}

func TestConfigCheckFailsWhereAStartWould(t *testing.T) {
	const fails = "klamm: a node would not start"
	check(t, []string{"zookeeper.connect=zk:2181", "num.partitions=3"},
		`zookeeper.connect refused "zk:2181": Klamm keeps its own metadata`, "num.partitions honoured", fails)
	check(t, []string{"listeners=SSL://127.0.0.1:0", "inter.broker.listener.name=SSL", "ssl.keystore.location=/missing.p12"},
		"ssl.keystore.location refused listener SSL:", "no such file", fails)
	expect(t, "config check /missing", "no such file")
	expect(t, "config check", "name one settings file")
}

func TestConfigCheckPrintsJSON(t *testing.T) {
	expect(t, "config check --json --override num.io.threads=1"+strings.TrimPrefix(writeSettings(t, "node.id=2"), " -c"),
		`{"settings":[{"key":"node.id","verdict":"honoured"},`+
			`{"key":"num.io.threads","verdict":"without effect","remedy":"see klamm.event.loops"}],"remarks":[]}`)
}
