package servers

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/bench/internal/child"
)

//go:embed pom.xml
var pom []byte

const (
	oldestJava = 17
	// These are the defaults of kafka-run-class.sh and kafka-server-start.sh.
	stockFlags = "-server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 " +
		"-XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 -Djava.awt.headless=true"
	brokerHeap = "-Xmx1G -Xms1G"
	toolHeap   = "-Xmx512M"
)

// Kafka is Apache Kafka's jars, and a Java to run them.
type Kafka struct {
	java, libs, version string
}

// FindKafka takes the jars from KAFKA_HOME, or else from the user's cache, which it has Maven fill.
func FindKafka(ctx context.Context, notes io.Writer) (*Kafka, error) {
	java, release, err := findJava(ctx)
	if err != nil {
		return nil, err
	}
	home := os.Getenv("KAFKA_HOME")
	if home == "" {
		if home, err = fetchJars(ctx, notes); err != nil {
			return nil, err
		}
	}
	libs := filepath.Join(home, "libs")
	jars, _ := os.ReadDir(libs)
	for _, jar := range jars {
		if version, found := strings.CutPrefix(jar.Name(), "kafka-server-common-"); found {
			return &Kafka{java, libs, "Kafka " + strings.TrimSuffix(version, ".jar") + " on Java " + release}, nil
		}
	}
	return nil, fmt.Errorf("%s holds no Kafka; set KAFKA_HOME to an unpacked download, or unset it to use Maven", libs)
}

func findJava(ctx context.Context) (java, release string, err error) {
	java = "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", "java")
	}
	output, err := child.Output(ctx, java, "-version")
	if err == nil {
		err = fmt.Errorf("%s -version printed: %s", java, output)
		if match := regexp.MustCompile(`version "((\d+)[^"]*)"`).FindStringSubmatch(output); match != nil {
			if major, _ := strconv.Atoi(match[2]); major >= oldestJava {
				return java, match[1], nil
			}
		}
	}
	return "", "", fmt.Errorf("no Java %d or later for Kafka; install one (apt install default-jre-headless) "+
		"or set JAVA_HOME: %w", oldestJava, err)
}

func fetchJars(ctx context.Context, notes io.Writer) (home string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home = filepath.Join(cache, "klamm", "compare")
	// The pom gets this name last, and so says which jars are there.
	finished, pending := filepath.Join(home, "pom.xml"), filepath.Join(home, "pending.xml")
	if known, _ := os.ReadFile(finished); bytes.Equal(known, pom) {
		return home, nil
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		return "", errors.New("no Maven to fetch Kafka; install it (apt install maven), " +
			"or set KAFKA_HOME to an unpacked download")
	}
	fmt.Fprintln(notes, "Fetching Kafka's jars into", home)
	if err := errors.Join(os.RemoveAll(home), os.MkdirAll(home, 0o755), os.WriteFile(pending, pom, 0o644)); err != nil {
		return "", err
	}
	if _, err := child.Output(ctx, "mvn", "--quiet", "--batch-mode", "--file", pending,
		"dependency:copy-dependencies", "-DoutputDirectory=libs"); err != nil {
		return "", fmt.Errorf("fetching Kafka failed; set KAFKA_HOME to an unpacked download to go without: %w", err)
	}
	return home, os.Rename(pending, finished)
}

// Version names Kafka's release and Java's.
func (k *Kafka) Version() string { return k.version }

// Tool returns the command line of one of Kafka's tools, to which its arguments can be appended.
func (k *Kafka) Tool(class string) []string { return k.line(toolHeap, "WARN", class) }

func (k *Kafka) line(heap, logLevel, class string) []string {
	return slices.Concat([]string{k.java}, strings.Fields(heap+" "+stockFlags),
		[]string{"-Dlog4j2.level=" + logLevel, "-cp", filepath.Join(k.libs, "*"), class})
}

func (k *Kafka) prepare(ctx context.Context, n *node) (line []string, ready string, err error) {
	_, err = child.Output(ctx, append(k.Tool("kafka.tools.StorageTool"), "format", "-t", clusterID, "-c", n.file())...)
	heap := os.Getenv("KAFKA_HEAP_OPTS")
	if heap == "" {
		heap = brokerHeap
	}
	return append(k.line(heap, "INFO", "kafka.Kafka"), n.file()), "Kafka Server started", err
}
