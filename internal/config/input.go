package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes   = 4 << 20
	variablePrefix = "KAFKA_"
)

// Input is where a node's static settings come from. Each field wins over those before it.
type Input struct {
	File        string   // a properties file; empty for none
	Environment []string // as os.Environ returns it
	Overrides   []string // key=value
}

// scriptVariables configure Kafka's start scripts and its JVM. Each follows KAFKA_.
var scriptVariables = []string{
	"VERSION", "OPTS", "HEAP_OPTS", "JMX_OPTS", "JMX_PORT", "JMX_HOSTNAME", "JVM_PERFORMANCE_OPTS", "GC_LOG_OPTS",
	"LOG4J_OPTS", "LOG4J_ROOT_LOGLEVEL", "LOG4J_LOGGERS", "TOOLS_LOG4J_LOGLEVEL", "HOME",
}

// serviceVariable matches what Kubernetes sets in every pod for a service whose name starts with kafka.
var serviceVariable = regexp.MustCompile(`_SERVICE_(HOST|PORT(_.+)?)$|_PORT(_\d+_(TCP|UDP|SCTP)(_.+)?)?$`)

var variableToKey = strings.NewReplacer("___", "-", "__", "_", "_", ".")

// read merges the sources. Keys come back trimmed and in lower case, values as they were given.
func (in Input) read() (map[string]string, error) {
	given := map[string]string{}
	set := func(key, raw string) { given[strings.ToLower(strings.TrimSpace(key))] = raw }
	if in.File != "" {
		file, err := readProperties(in.File)
		if err != nil {
			return nil, fmt.Errorf("settings file %s: %w", quote(in.File), err)
		}
		for _, key := range file.Keys() {
			raw, _ := file.Get(key)
			set(key, raw)
		}
	}
	for _, variable := range in.Environment {
		name, raw, _ := strings.Cut(variable, "=")
		rest, ok := strings.CutPrefix(name, variablePrefix)
		if ok && !slices.Contains(scriptVariables, rest) && !serviceVariable.MatchString(name) {
			set(variableToKey.Replace(rest), raw)
		}
	}
	for _, override := range in.Overrides {
		key, raw, ok := strings.Cut(override, "=")
		if !ok {
			return nil, fmt.Errorf("override %s: want key=value", quote(override))
		}
		set(key, raw)
	}
	return given, nil
}

// variable returns the last value that the environment gives a name, trimmed.
func (in Input) variable(name string) string {
	for _, variable := range slices.Backward(in.Environment) {
		if raw, ok := strings.CutPrefix(variable, name+"="); ok {
			return strings.TrimSpace(raw)
		}
	}
	return ""
}

func readProperties(path string) (*properties.Properties, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer file.Close() //nolint:errcheck // it is only read
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxFileBytes:
		return nil, fmt.Errorf("it is larger than %d bytes", maxFileBytes)
	case bytes.IndexByte(content, 0) >= 0:
		return nil, errors.New("it holds zero bytes; save it as UTF-8 text")
	}
	// The parser ends a continued line at the LF of a CRLF.
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	return loader.LoadBytes(append(content, '\n'))
}
