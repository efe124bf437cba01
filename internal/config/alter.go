package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Limits on the dynamic settings of one broker or of the cluster, which may include keys that are not declared.
const (
	maxDynamicKeys = 1000
	maxKeyBytes    = 255
)

// positiveWhenLive may be 0 only in a file, as in Kafka. A client that shut out all connections could not undo that.
var positiveWhenLive = []string{maxConnections, connectionRateKey, "log.cleaner.dedupe.buffer.size"}

// Scope is what a set of dynamic settings belongs to.
type Scope int

// The scopes.
const (
	TopicScope   Scope = iota
	NodeScope          // one broker
	ClusterScope       // the default for every broker
	GroupScope
	SubscriptionScope // to clients' metrics
)

// Op is what a Change does, numbered as in IncrementalAlterConfigs.
type Op int8

// The operations. Append and Subtract work on lists, and start from the default if the key is not set.
const (
	Set Op = iota
	Delete
	Append
	Subtract
)

// Change is one edit of a dynamic setting.
type Change struct {
	Key   string
	Op    Op
	Value *string // not read by Delete
}

// clientError carries Kafka's code for a refusal, and keeps the code's stock text out of the message.
type clientError struct {
	code    *kerr.Error
	message string
}

func (e *clientError) Error() string { return e.message }
func (e *clientError) Unwrap() error { return e.code }

func clientErrorf(code *kerr.Error, format string, args ...any) error {
	return &clientError{code, fmt.Sprintf(format, args...)}
}

// invalid gives a problem the code that Kafka has for a bad value in this scope.
func (scope Scope) invalid(problem error) error {
	switch {
	case problem == nil:
		return nil
	case scope == TopicScope || scope == GroupScope:
		return &clientError{kerr.InvalidConfig, problem.Error()}
	}
	return &clientError{kerr.InvalidRequest, problem.Error()}
}

// Alter checks changes to the dynamic settings of one scope, and returns them all in a new map.
// The error's text is meant for the client, and errors.As finds a *kerr.Error in it.
func (s *Settings) Alter(scope Scope, current map[string]string, changes []Change) (map[string]string, error) {
	next := make(map[string]string, len(current))
	maps.Copy(next, current)
	changed := map[string]bool{}
	for _, change := range changes {
		if changed[change.Key] {
			return nil, clientErrorf(kerr.InvalidRequest, "%s is changed twice in one request", quote(change.Key))
		}
		changed[change.Key] = true
		if err := scope.apply(next, change); err != nil {
			return nil, err
		}
	}
	if err := scope.invalid(s.Conceal(s.checkTogether(scope, next))); err != nil {
		return nil, err
	}
	return next, nil
}

func (scope Scope) apply(values map[string]string, change Change) error {
	key := change.Key
	switch {
	case change.Op == Delete:
		delete(values, key)
		return nil
	case change.Op < Set || change.Op > Subtract:
		return clientErrorf(kerr.InvalidRequest, "%s: unknown operation %d", quote(key), change.Op)
	case change.Value == nil:
		return clientErrorf(kerr.InvalidRequest, "%s: a null value is not supported", quote(key))
	case len(*change.Value) > maxValueBytes && !scope.takesSealed(key):
		return clientErrorf(kerr.InvalidConfig, "%s: the value is longer than %d bytes", quote(key), maxValueBytes)
	case scope == SubscriptionScope:
		return setInSubscription(values, change)
	}
	d, err := scope.find(key)
	if err != nil {
		return scope.invalid(err)
	}
	if d != nil && d.clusterWide && scope == NodeScope {
		return clientErrorf(kerr.InvalidConfig,
			"%s cannot differ between brokers; set the default for the cluster, or a topic's", key)
	}
	raw := *change.Value
	if change.Op != Set {
		if d == nil || d.kind.wire != kmsg.ConfigTypeList {
			return clientErrorf(kerr.InvalidConfig, "%s is not a list, so it can only be set or deleted", quote(key))
		}
		raw = d.editList(values, change)
	}
	if err := scope.checkSpelling(d, change); err != nil {
		return scope.invalid(err)
	}
	if scope.takesSealed(key) && !strings.HasPrefix(raw, sealedPrefix) {
		return clientErrorf(kerr.InvalidRequest, "%s can only be set by asking the broker that it is for", key)
	}
	if d != nil {
		raw, err = d.parse(key, raw)
	}
	if err == nil && slices.Contains(positiveWhenLive, key) && value(raw).int64() < 1 {
		err = badValue(key, raw, "want at least 1 on a running broker")
	}
	values[key] = raw
	return scope.invalid(err)
}

// checkSpelling refuses what a file may have but Kafka's config APIs do not take: a word in another letter case, an
// empty item and, except for a topic, a repeated one.
func (scope Scope) checkSpelling(d *setting, change Change) error {
	if d == nil || !d.kind.isText() || d.isSecret() || change.Op == Subtract || strings.HasPrefix(d.name, "klamm.") {
		return nil
	}
	raw := strings.TrimSpace(*change.Value)
	items, seen := []string{raw}, map[string]bool{}
	if d.kind.wire == kmsg.ConfigTypeList {
		items = strings.Split(raw, ",")
	}
	for _, item := range items {
		item = strings.TrimSpace(item)
		switch cleaned, ok := d.kind.clean(item); {
		case item == "" && (len(items) > 1 || change.Op == Append):
			return d.refuse(change.Key, raw, "want no empty item")
		case ok && cleaned != item && strings.EqualFold(cleaned, item):
			return d.refuse(change.Key, raw, "want it spelled "+cleaned)
		case seen[item] && scope != TopicScope && change.Op == Set:
			return d.refuse(change.Key, raw, "want each item once")
		}
		seen[item] = true
	}
	return nil
}

// find returns the declaration of a key that clients may set. Like Kafka, a broker also stores keys that it does
// not know, and for those the declaration is nil.
func (scope Scope) find(key string) (*setting, error) {
	if scope == TopicScope {
		if d := topicCatalog.find(key); d != nil {
			return d, nil
		}
		return nil, fmt.Errorf("unknown topic config name: %s", quote(key))
	}
	if scope == GroupScope {
		if d := groupCatalog.find(key); d != nil {
			return d, nil
		}
		return nil, fmt.Errorf("unknown group config name: %s", quote(key))
	}
	d := findBrokerKey(key)
	if d == nil && !mayHoldSecret(key) {
		d = otherCatalog.find(key)
	}
	switch {
	case len(key) > maxKeyBytes || !keyPattern.MatchString(key):
		return nil, fmt.Errorf("%s: want a name of 1 to %d letters, digits and . _ -", quote(key), maxKeyBytes)
	case d != nil && d.store && !d.isLive(key):
		return nil, fmt.Errorf("%s can only be changed for a listener, as %sNAME.%s", key, listenerPrefix, d.name)
	case d != nil && !d.live:
		return nil, fmt.Errorf("%s cannot be changed dynamically; set it in the node's settings and restart", key)
	case d != nil && d.perBroker && scope == ClusterScope:
		return nil, fmt.Errorf("%s has no default for the cluster; set it for one broker", key)
	case d == nil && mayHoldSecret(key):
		return nil, fmt.Errorf("%s cannot be changed dynamically: passwords and security settings are not stored", key)
	case d == nil && strings.HasPrefix(key, "klamm."):
		return nil, fmt.Errorf("unknown broker config name: %s", key)
	}
	return d, nil
}

var (
	keyPattern    = regexp.MustCompile(`^[\w.-]+$`)
	secretPattern = regexp.MustCompile(`(?i)password|passphrase|secret|credential|jaas`)
)

// mayHoldSecret judges a key that is not declared by its name, unless Kafka gives it a type other than text.
func mayHoldSecret(key string) bool {
	if d := otherCatalog.find(key); d != nil && !d.kind.isText() {
		return false
	}
	f := findFamily(key)
	return f != nil && f.secret || secretPattern.MatchString(key) || strings.HasPrefix(key, providersKey)
}

func (d *setting) editList(values map[string]string, change Change) string {
	list, ok := values[change.Key]
	if !ok {
		list = d.initial
	}
	if change.Op == Append {
		return list + "," + *change.Value
	}
	unwanted := map[string]bool{}
	for _, item := range value(*change.Value).list() {
		cleaned, _ := d.kind.clean(item)
		unwanted[cleaned] = true
	}
	return strings.Join(slices.DeleteFunc(value(list).list(), func(item string) bool { return unwanted[item] }), ",")
}

// checkTogether checks the rules that span several settings of a scope.
func (s *Settings) checkTogether(scope Scope, values map[string]string) error {
	switch {
	case len(values) > maxDynamicKeys:
		return fmt.Errorf("%d dynamic settings are more than the limit of %d", len(values), maxDynamicKeys)
	case scope == SubscriptionScope:
		return nil
	case scope == GroupScope:
		return s.groupConflicts(values)
	case scope == NodeScope:
		return s.layered(s.cluster, values).conflicts()
	case scope == ClusterScope:
		return s.layered(values, nil).conflicts()
	}
	shortest, hasShortest := topicCatalog.find("min.compaction.lag.ms").override(values)
	longest, hasLongest := topicCatalog.find("max.compaction.lag.ms").override(values)
	if hasShortest && hasLongest && shortest.int64() > longest.int64() {
		return badValue("min.compaction.lag.ms", string(shortest), "want at most max.compaction.lag.ms, %s", longest)
	}
	return nil
}
