package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxClusterIDBytes = 255

// loader collects every problem, so that one failed start shows them all.
type loader struct {
	*Settings
	providers providers
	hostname  string
	problems  []error
	// controllerProtocol is that of the listener on which this node calls controllers.
	controllerProtocol string
	// invalid holds the keys whose values were refused. Checks that read one are skipped, since they would blame
	// the default that stands in for it.
	invalid map[string]bool
}

func newLoader(in Input, given map[string]string) *loader {
	return &loader{
		Settings: &Settings{
			Broker: &Broker{}, static: map[string]string{}, provided: map[string]bool{}, faults: map[string]error{},
		},
		providers: providers{given, in}, invalid: map[string]bool{}, controllerProtocol: Plaintext,
	}
}

// Load reads and checks a node's static settings. Its error has one line for each bad setting.
func Load(in Input) (*Settings, error) {
	l, err := load(in)
	if err != nil {
		return nil, err
	}
	return l.finish()
}

// load fails only if the input cannot be read. What is wrong with it is left in the loader.
func load(in Input) (*loader, error) {
	given, err := in.read()
	if err != nil {
		return nil, err
	}
	l := newLoader(in, given)
	if l.hostname, err = os.Hostname(); err != nil {
		return nil, fmt.Errorf("reading the host name: %w", err)
	}
	l.adoptImageStores()
	l.acceptAll()
	if in.variable("KAFKA_ADVERTISED_LISTENERS") != "" {
		l.listenWhereAdvertised()
	}
	_, httpListenerIsSet := l.static["klamm.http.listener"]
	l.Broker.HTTPListenerIsDefault = !httpListenerIsSet
	if l.Broker.InImage = strings.EqualFold(in.variable("KLAMM_IMAGE"), "true"); l.Broker.InImage {
		l.adoptImageDefaults()
	}
	l.resolveIdentity(in.variable("CLUSTER_ID"))
	l.resolveDirectories()
	if l.valid("listeners", "advertised.listeners", "listener.security.protocol.map", controllerNamesKey, rolesKey) {
		l.resolveListeners()
		if l.valid("node.id", "broker.id", votersKey, bootstrapKey, interBrokerKey, peerProtocolKey) {
			l.resolveCluster()
			l.resolveSecurity()
		}
	}
	l.resolveStartTopics()
	l.checkLiveness()
	l.noteOverruled()
	return l, nil
}

func (l *loader) finish() (*Settings, error) {
	if err := errors.Join(append(l.problems, l.conflicts())...); err != nil {
		return nil, l.Conceal(err)
	}
	l.bind()
	return l.Settings, nil
}

func (l *loader) acceptAll() {
	for _, key := range slices.Sorted(maps.Keys(l.providers.given)) {
		l.accept(key, l.providers.given[key])
	}
}

func (l *loader) accept(key, raw string) {
	d := findBrokerKey(key)
	if d == nil {
		l.static[key] = shownValue(key, raw)
		l.noteUndeclared(key, raw)
		return
	}
	switch cleaned, err := l.clean(d, key, raw); {
	case err == nil:
		l.static[key] = cleaned
		if !d.hasEffect() {
			l.noteAccepted(d, key)
		}
	case d.onDemand:
		l.faults[key] = err
	default:
		l.problems = append(l.problems, err)
		l.invalid[key] = true
	}
}

func (l *loader) clean(d *setting, key, raw string) (string, error) {
	resolved, err := l.resolve(d, key, raw)
	if err == nil {
		return d.parse(key, resolved)
	}
	if cleaned, bad := d.parse(key, raw); bad == nil && !d.hasEffect() {
		return cleaned, nil
	}
	return "", err
}

// refuse records a problem with the value that a setting has.
func (l *loader) refuse(key, format string, args ...any) {
	l.problems = append(l.problems, badValue(key, string(l.get(key)), format, args...))
}

func (l *loader) valid(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return l.invalid[key] })
}

func (l *loader) resolveIdentity(clusterID string) {
	nodeID, brokerID := l.static["node.id"], l.static["broker.id"]
	switch {
	case brokerID == "" || brokerID == "-1":
		delete(l.static, "broker.id")
		if nodeID != "" {
			l.static["broker.id"], l.provided["broker.id"] = nodeID, l.provided["node.id"]
		}
	case nodeID == "":
		l.static["node.id"], l.provided["node.id"] = brokerID, l.provided["broker.id"]
	case nodeID != brokerID:
		l.refuse("broker.id", "want the same as node.id, %s, or remove it", nodeID)
	}
	if _, ok := text.clean(clusterID); !ok || len(clusterID) > maxClusterIDBytes {
		l.problems = append(l.problems,
			badValue("CLUSTER_ID", clusterID, "want %s of at most %d bytes", text.allowed, maxClusterIDBytes))
	}
	l.Broker.ClusterID = clusterID
}

func (l *loader) resolveDirectories() {
	key := "log.dirs"
	if l.get(key) == "" {
		key = "log.dir"
	}
	for _, dir := range l.get(key).list() {
		if dir = l.absolute(key, dir); !slices.Contains(l.Broker.LogDirs, dir) {
			l.Broker.LogDirs = append(l.Broker.LogDirs, dir)
		}
	}
	if l.valid("log.dirs", "log.dir") {
		l.problems = append(l.problems, l.Broker.checkCordoned(l.get(cordonedKey)))
	}
	l.Broker.MetadataDir = l.Broker.LogDirs[0]
	if dir := l.get("metadata.log.dir"); dir != "" {
		l.Broker.MetadataDir = l.absolute("metadata.log.dir", string(dir))
	}
}

func (l *loader) absolute(key, dir string) string {
	if strings.HasPrefix(dir, `"`) || strings.HasPrefix(dir, "'") {
		l.refuse(key, "want a path without quotes, which would become part of its name")
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		l.refuse(key, "want an absolute path, since the working directory is unknown: %v", err)
	}
	return abs
}
