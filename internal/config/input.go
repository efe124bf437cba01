package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const variablePrefix = "KAFKA_"

// Input is where a node's static settings come from. Each field wins over those before it.
type Input struct {
	File        string   // a properties file; empty for none
	Environment []string // as os.Environ returns it
	Overrides   []string // key=value
	// MemoryLimit is what the process may use, which defaults are fitted to; 0 for no limit.
	MemoryLimit int64
}

// scriptVariables configure Kafka's start scripts and its JVM. Each follows KAFKA_.
var scriptVariables = []string{
	"VERSION", "OPTS", "HEAP_OPTS", "JMX_OPTS", "JMX_PORT", "JMX_HOSTNAME", "JVM_PERFORMANCE_OPTS", "GC_LOG_OPTS",
	"LOG4J_OPTS", "LOG4J_ROOT_LOGLEVEL", "LOG4J_LOGGERS", "TOOLS_LOG4J_LOGLEVEL", "HOME",
}

// serviceVariable matches what Kubernetes sets in every pod for a service whose name starts with kafka.
var serviceVariable = regexp.MustCompile(`_SERVICE_(HOST|PORT(_.+)?)$|_PORT(_\d+_(TCP|UDP|SCTP)(_.+)?)?$`)

// javaOption is one word of KAFKA_OPTS, in which quotes keep spaces.
var javaOption = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)

var variableToKey = strings.NewReplacer("___", "-", "__", "_", "_", ".")

// read merges the sources. Keys come back trimmed and in lower case, values as they were given.
func (in Input) read() (map[string]string, error) {
	given := in.javaSettings()
	in.fitBudget(given)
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
	raw, _ := in.lookUp(name)
	return strings.TrimSpace(raw)
}

func (in Input) lookUp(name string) (raw string, set bool) {
	for _, variable := range slices.Backward(in.Environment) {
		if raw, ok := strings.CutPrefix(variable, name+"="); ok {
			return raw, true
		}
	}
	return "", false
}

// javaProperties returns the -Dname=value options of KAFKA_OPTS.
func (in Input) javaProperties() map[string]string {
	found := map[string]string{}
	for _, option := range javaOption.FindAllString(in.variable("KAFKA_OPTS"), -1) {
		if property, ok := strings.CutPrefix(strings.Trim(option, `"'`), "-D"); ok {
			name, raw, _ := strings.Cut(property, "=")
			found[name] = strings.Trim(raw, `"'`)
		}
	}
	return found
}

// javaSettings returns the settings that Kafka takes as system properties.
func (in Input) javaSettings() map[string]string {
	settings := map[string]string{}
	for name, raw := range in.javaProperties() {
		switch name {
		case "java.security.auth.login.config": // Java allows a second = and a URL
			settings[jaasFileKey] = strings.TrimPrefix(strings.TrimPrefix(raw, "="), "file:")
		case "java.security.krb5.conf":
			settings[kerberosFileKey] = raw
		case "org.apache.kafka." + allowedURLsKey:
			settings[allowedURLsKey] = raw
		}
	}
	return settings
}
