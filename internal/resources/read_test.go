package resources

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

const (
	topicHead = "apiVersion: kafka.strimzi.io/v1\nkind: KafkaTopic\nmetadata: {name: a}\n"
	userHead  = "apiVersion: kafka.strimzi.io/v1\nkind: KafkaUser\nmetadata: {name: a}\n"
	ruleHead  = userHead + "spec:\n  authorization:\n    type: simple\n    acls:\n"
	secretTop = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	withRef   = userHead + "spec: {authentication: {type: scram-sha-512, password: {valueFrom: {secretKeyRef: {name: s, key: k}}}}}\n---\n"
)

func readText(text string) (*Set, error) { return Read([]string{"-"}, strings.NewReader(text), "") }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func meaning(s *Set) (lines []string) {
	for _, t := range s.Topics {
		lines = append(lines, fmt.Sprint(t.Name, " ", t.partitions, t.replicas, t.config))
	}
	for _, u := range s.Users {
		lines = append(lines, fmt.Sprintln(u.Name, u.Authentication, must(s.Password(u)), u.quotas))
		for _, acl := range u.acls {
			lines = append(lines, describeACL(acl))
		}
	}
	return lines
}

func TestAManifestMeansTheSameHoweverItIsSaved(t *testing.T) {
	clean := string(must(os.ReadFile("testdata/shop.yaml")))
	want := []string{
		"Orders 3 1 map[cleanup.policy:delete,compact min.cleanable.dirty.ratio:0.50 preallocate:false " +
			"retention.bytes:9223372036854775807 retention.ms:604800000]",
		"shop scram-sha-512 hunter2 map[consumer_byte_rate:0 controller_mutation_rate:0.5 producer_byte_rate:1.048576e+06 request_percentage:0]\n",
		"allow write on topic Orders", "allow describe on topic Orders", "deny all on topic Orders from 10.0.0.0/8",
		"allow write on transactional_id prefix shop-", "allow idempotent_write on cluster",
	}
	var items []any
	for document := range strings.SplitSeq(clean, "---\n") {
		var item map[string]any
		must(0, yaml.Unmarshal([]byte(document), &item))
		items = append(items, item)
	}
	for name, text := range map[string]string{
		"clean":  clean,
		"CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "  \r\n"),
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"joined": "---\n# nothing\n---\n" + strings.ReplaceAll(clean, "---\n", "---\n\ufeff") + "---\n",
		"case": strings.NewReplacer("KafkaTopic", "kafkatopic", "scram-sha", "SCRAM-SHA", "Write", "WRITE", "type: topic", `Type: " Topic "`,
			"retention.ms", "Retention.MS", "partitions: 3", `partitions: "3"`).Replace(clean),
		"JSON list": string(must(json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "", "\t"))),
	} {
		if set, err := readText(text); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := meaning(set); !slices.Equal(got, want) {
			t.Errorf("%s means\n%q, want\n%q", name, got, want)
		}
	}
}

func TestEveryEscapeOfJSONIsRead(t *testing.T) {
	set := must(readText(`{"apiVersion": "kafka.strimzi.io\/v1", "kind": "KafkaUser", "metadata": {"name": "\uD83D\ude00\u00e9\\/\""}}`))
	if got := set.Users[0].Name; got != `😀é\/"` {
		t.Errorf("read %s", got)
	}
}

var refusals = [][2]string{
	{"", "the files have no KafkaTopic or KafkaUser"},
	{"a: [", ":1: not valid YAML or JSON"},
	{"- a", ":1: want a mapping of fields, not a list"},
	{"a: b", ":1: kind: it is required"},
	{"kind: KafkaTopics", `:1: kind: "KafkaTopics" is not a kind that Klamm applies; did you mean KafkaTopic?`},
	{"apiVersion: kafka.strimzi.io/v1\nkind: Topic", `"Topic" is not a kind that Klamm applies`},
	{"apiVersion: kafka.strimzi.com/v1\nkind: kafkausers", `"kafkausers" is not a kind that Klamm applies`},
	{"apiVersion: apps/v1\nkind: Deployment", "the files have no KafkaTopic or KafkaUser"},
	{strings.Replace(userHead, "a}", "'*'}", 1), `metadata.name: in an ACL, "*" stands for every user`},
	{strings.Replace(topicHead, "/v1", "/v2", 1), ":1: KafkaTopic a: apiVersion: want kafka.strimzi.io/v1 or kafka.strimzi.io/v1beta2"},
	{"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: List}]", ":3: List: kind: a list cannot hold a list"},
	{strings.Replace(topicHead, "{name: a}", "{}", 1), ":3: KafkaTopic: metadata.name: it is required"},
	{topicHead + "spec:\n  partitons: 3", ":5: KafkaTopic a: spec.partitons: unknown field; did you mean partitions?"},
	{topicHead + "spec:\n  replicas: 1\n  replicas: 2", ":6: KafkaTopic a: spec.replicas: it is given twice, first on line 5"},
	{topicHead + "spec: {replicas: 1, Replicas: 2}", "spec.replicas: it is given twice"},
	{topicHead + "spec: {replicas: 32768}", `spec.replicas: want a whole number from 1 to 32767, not "32768"`},
	{topicHead + "spec: {partitions: 0}", "spec.partitions: want a whole number from 1 to 2147483647"},
	{topicHead + "spec: {partitions: 1.5}", "spec.partitions: want a whole number"},
	{topicHead + "spec: {partitions: 010}", "spec.partitions: Kubernetes would read 010 as octal"},
	{topicHead + "spec: {topicName: a b}", "spec.topicName: want up to 249 ASCII letters"},
	{topicHead + "spec: {topicName: __consumer_offsets}", "spec.topicName: __consumer_offsets is the cluster's own topic"},
	{topicHead + "spec:\n  config:\n    retention.ms:", ":6: KafkaTopic a: spec.config.retention.ms: it has no value"},
	{topicHead + "spec: {config: {retention: {ms: 1}}}", "spec.config.retention: want a single value, not a mapping"},
	{topicHead + "spec: &loop {<<: *loop}", "spec: merge keys are nested deeper than 16"},
	{topicHead + "---\n" + topicHead, `:7: KafkaTopic a: metadata.name: the topic "a" is also named at standard input:1`},
	{topicHead + "spec: {topicName: a.b}\n---\n" + topicHead + "spec: {topicName: a_b}", `spec.topicName: it collides with "a.b"`},
	{strings.Replace(topicHead, "a}", "a, annotations: {strimzi.io/managed: nope}}", 1), `strimzi.io/managed: want true or false, not "nope"`},
	{strings.Replace(topicHead, "a}", "a, labels: {strimzi.io/cluster: x}}", 1) + "---\n" +
		strings.Replace(userHead, "a}", "a, labels: {strimzi.io/cluster: y}}", 1), `it is "y" here and "x" at standard input:1; choose one with --cluster`},
	{userHead + "---\n" + userHead, `the user "a" is also named`},
	{userHead + "spec: {authentication: {type: scram-sha-256}}", `type: unknown value "scram-sha-256"; did you mean scram-sha-512?`},
	{userHead + "spec: {authentication: {type: tls, validityDays: 9}}", "renewalDays: give both"},
	{userHead + "spec: {authentication: {type: scram-sha-512, password: hunter2}}", "password: want a mapping of fields, not a single value"},
	{userHead + "spec: {quotas: {controllerMutationRate: NaN}}", "controllerMutationRate: want a number above 0"},
	{userHead + "spec: {authorization: {type: simple}}", "spec.authorization.acls: it is required"},
	{ruleHead + "    -", ":8: KafkaUser a: spec.authorization.acls[0]: the item is empty"},
	{ruleHead + "    - {resource: {type: topic}, operation: Read}", "acls[0].resource.name: want a name"},
	{ruleHead + "    - {resource: {type: cluster}}", "acls[0].operations: it is required"},
	{ruleHead + "    - {resource: {type: cluster}, operation: All, operations: [All]}", "not both"},
	{ruleHead + "    - {resource: {type: cluster}, operation: All, host: db.example}", `"db.example" would match nobody`},
	{ruleHead + "    - resource: {type: cluster}\n      operations:\n      - Read\n      - Wirte", `:11: KafkaUser a: spec.authorization.acls[0].operations[1]: unknown value "Wirte"; did you mean Write?`},
	{withRef + secretTop, `secretKeyRef.key: Secret "s" has no key "k"`},
	{withRef + secretTop + "data: {k: hunter2}", "Secret s: data.k: it is not base64"},
	{withRef + secretTop + "stringData: {k: *hunter2}", "put quotes around a value that begins with *"},
	{withRef + secretTop + `stringData: {k: "hunter2\nmore"}`, "a password is one line"},
	{withRef + secretTop + "---\n" + secretTop, "that Secret is both at"},
}

func TestARefusalNamesThePlaceAndNoPassword(t *testing.T) {
	for _, each := range refusals {
		if _, err := readText(each[0]); err == nil || !strings.Contains(err.Error(), each[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngave %v\nwant %s", each[0], err, each[1])
		}
	}
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("x", 30_000)
	for want, text := range map[string]string{
		"a file may have 8 MiB":                strings.Repeat("#", maxFileBytes+1),
		"the file is larger than 64 MiB":       topicHead + "spec: {config: {a: [&a " + long + strings.Repeat(", *a", 3000) + "]}}",
		"only the first 50 problems are shown": strings.Repeat("a: b\n---\n", 1000),
		"a user may have 10000 ACLs":           ruleHead + "    - {resource: {type: cluster}, operations: [All" + strings.Repeat(", All", maxACLs) + "]}",
	} {
		if _, err := readText(text); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 10_000 {
			t.Errorf("got %.300v, want %s", err, want)
		}
	}
}

func TestADirectoryGivesItsManifestsOnceAndOfOneCluster(t *testing.T) {
	dir := t.TempDir()
	for name, cluster := range map[string]string{"a.yaml": "x", "b.YML": "x", "c.json": "y", "d.txt": "x", ".e.yaml": "x"} {
		text := strings.Replace(topicHead, "a}", name+", labels: {strimzi.io/cluster: "+cluster+"}}", 1)
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	set := must(Read([]string{dir, filepath.Join(dir, "a.yaml")}, nil, "x"))
	if got := meaning(set); !slices.Equal(got, []string{"a.yaml 0 0 map[]", "b.YML 0 0 map[]"}) {
		t.Errorf("read %q", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(string(must(os.ReadFile("testdata/shop.yaml"))))
	for _, each := range refusals {
		f.Add(each[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := readText(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r") {
				t.Fatalf("a terminal would act on %q", err)
			}
			return
		}
		if len(meaning(set)) == 0 {
			t.Fatal("took a text that has no resource")
		}
		for _, topic := range set.Topics {
			if topic.Name == "" || topic.partitions < 0 || topic.replicas < 0 || IsInternal(topic.Name) && topic.Hold == "" {
				t.Fatalf("took %+v", topic)
			}
		}
		for _, user := range set.Users {
			for _, acl := range user.acls {
				if acl.Name == "" || acl.Operation < 2 || acl.Resource < 2 || acl.Permission < 2 { // unknown, or any
					t.Fatalf("took %+v", acl)
				}
			}
		}
	})
}

type schema struct {
	Type           string
	Properties     map[string]schema
	Items          *schema
	Enum, Required []string
}

func (s schema) describe(path string, into map[string]string) {
	into[path] = fmt.Sprint(s.Type, s.Enum, s.Required)
	for name, property := range s.Properties {
		property.describe(path+"."+name, into)
	}
	if s.Items != nil {
		s.Items.describe(path+"[]", into)
	}
}

func schemaOf(t reflect.Type, choices []string) schema {
	switch {
	case t == reflect.TypeFor[ignored]():
		return schema{Type: "boolean"}
	case t.Kind() == reflect.Slice:
		return schema{Type: "array", Items: new(schemaOf(t.Elem(), choices))}
	case t.Kind() != reflect.Struct:
		types := map[reflect.Kind]string{reflect.String: "string", reflect.Map: "object", reflect.Float64: "number"}
		return schema{Type: cmp.Or(types[t.Kind()], "integer"), Enum: choices}
	}
	s := schema{Type: "object", Properties: map[string]schema{}}
	for field := range t.Fields() {
		s.Properties[field.Tag.Get("field")] = schemaOf(field.Type, strings.Fields(field.Tag.Get("oneof")))
		if _, required := field.Tag.Lookup("required"); required {
			s.Required = append(s.Required, field.Tag.Get("field"))
		}
	}
	return s
}

func TestTheDefinitionsAndTheReaderKnowTheSameFields(t *testing.T) {
	for file, spec := range map[string]reflect.Type{"kafkatopics": reflect.TypeFor[topicSpec](), "kafkausers": reflect.TypeFor[userSpec]()} {
		var definition struct {
			Spec struct {
				Versions []struct {
					Name   string
					Schema map[string]schema
				}
			}
		}
		must(0, yaml.Unmarshal(must(os.ReadFile("../../deploy/helm/klamm/crds/"+file+".yaml")), &definition))
		var versions []string
		for _, version := range definition.Spec.Versions {
			defined, read := map[string]string{}, map[string]string{}
			version.Schema["openAPIV3Schema"].Properties["spec"].describe("spec", defined)
			if schemaOf(spec, nil).describe("spec", read); !maps.Equal(defined, read) {
				t.Errorf("%s %s defines\n%v\nand the reader knows\n%v", file, version.Name, defined, read)
			}
			versions = append(versions, version.Name)
		}
		if !slices.Equal(versions, Versions()) {
			t.Errorf("%s has the versions %v", file, versions)
		}
	}
}
