// Package jvm runs Kafka's tools and the tests' Java programs, with the jars that test/install-jars fetches.
package jvm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// Classes says where a JVM finds its classes.
type Classes struct {
	// Jars names a set: see test/jars.
	Jars string
	// Sources is a folder, relative to the suite's, whose Java files are compiled against those jars. It may be empty.
	Sources string
}

// Java runs a class of Kafka's or of test/compat/java.
func Java(t *testing.T, class string, args ...string) broker.Command {
	t.Helper()
	return Classes{Jars: "kafka", Sources: "../compat/java"}.Java(t, class, args...)
}

// Java runs a class on a JVM that starts quickly, and whose temporary files end with the test.
func (c Classes) Java(t *testing.T, class string, args ...string) broker.Command {
	t.Helper()
	return c.JavaWith(t, nil, class, args...)
}

// JavaWith is Java with more flags for the JVM, which override the usual ones.
func (c Classes) JavaWith(t *testing.T, flags []string, class string, args ...string) broker.Command {
	t.Helper()
	line := append([]string{
		"java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Dlog4j2.level=ERROR",
		"-Djava.io.tmpdir=" + t.TempDir(), "-cp", c.path(t),
	}, flags...)
	return broker.Command{Args: append(append(line, class), args...)}
}

// compiled holds a func() (string, error) for each Classes, which compiles it once and names the folder.
var compiled sync.Map

func (c Classes) path(t *testing.T) string {
	t.Helper()
	jars := broker.Jars(t, c.Jars)
	if _, err := os.Stat(filepath.Dir(jars)); err != nil {
		t.Fatalf("run test/install-jars %s: %v", c.Jars, err)
	}
	if c.Sources == "" {
		return jars
	}
	once, _ := compiled.LoadOrStore(c, sync.OnceValues(func() (string, error) { return c.compile(jars) }))
	classes, err := once.(func() (string, error))()
	broker.Must(t, err)
	return classes + string(os.PathListSeparator) + jars
}

func (c Classes) compile(jars string) (string, error) {
	suite, err := os.Getwd() // each gets a copy of its own, since suites may run at once
	if err != nil {
		return "", err
	}
	classes := filepath.Join("../../.cache", filepath.Base(suite), "classes", c.Jars, filepath.Base(c.Sources))
	sources, err := filepath.Glob(filepath.Join(c.Sources, "*.java"))
	if err != nil {
		return "", err
	}
	flags := []string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", "-proc:none", "-cp", jars, "-d", classes}
	if output, err := exec.Command("javac", append(flags, sources...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("compiling %s: %w\n%s", c.Sources, err, output)
	}
	return classes, nil
}
