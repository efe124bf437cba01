package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const maxClusterIDBytes = 255

// keyFragment is a line of base64, which becomes a key of its own when the line before it lacks its backslash.
var keyFragment = regexp.MustCompile(`^[a-z0-9+/]{40,}$`)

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
	l.resolveIdentity(in.variable("CLUSTER_ID"))
	l.resolveDirectories()
	if l.valid("listeners", "advertised.listeners", "listener.security.protocol.map", controllerNamesKey, rolesKey) {
		l.resolveListeners()
		if l.valid("node.id", "broker.id", votersKey, bootstrapKey, interBrokerKey, peerProtocolKey) {
			l.resolveCluster()
			l.resolveSecurity()
		}
	}
	l.checkLiveness()
	if err := errors.Join(append(l.problems, l.conflicts())...); err != nil {
		return nil, l.Conceal(err)
	}
	_, httpListenerIsSet := l.static["klamm.http.listener"]
	l.Broker.HTTPListenerIsDefault = !httpListenerIsSet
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
		l.noteUndeclared(key)
		return
	}
	switch cleaned, err := l.clean(d, key, raw); {
	case err == nil:
		l.static[key] = cleaned
		if !d.hasEffect() {
			l.note("setting %s has no effect", quote(key))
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

func (l *loader) noteUndeclared(key string) {
	switch f := findFamily(key); {
	case strings.HasPrefix(key, providersKey+"."): // it is read where a value has a reference
	case slices.ContainsFunc(imageStores, func(s imageStore) bool { return s.key == key }):
	case keyFragment.MatchString(key):
		l.note("a line that looks like part of a PEM key is ignored; end each line of a value with a backslash")
		delete(l.static, key)
	case f != nil:
		l.note("setting %s has no effect: it is for %s", quote(key), f.subject)
	case brokerCatalog.find(baseName(key)) != nil:
		l.note("setting %s has no effect on a single listener", quote(key))
	default:
		if d := topicCatalog.find(key); d != nil && d.parent != "" {
			l.note("setting %s is for a topic and is ignored; its default is %s", quote(key), d.parent)
		} else {
			l.note("setting %s is unknown and is ignored", quote(key))
		}
	}
}

func (l *loader) note(format string, args ...any) {
	l.notices = append(l.notices, fmt.Sprintf(format, args...))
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
