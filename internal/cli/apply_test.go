package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const shopFile = "../resources/testdata/shop.yaml"

func manifest(kind, name, spec string) string {
	return "---\napiVersion: kafka.strimzi.io/v1\nkind: Kafka" + kind + "\nmetadata: {name: " + name + "}\nspec: " + spec + "\n"
}

// applyShell also returns a check of a login.
func applyShell(t *testing.T) (s shell, shop string, logsIn func(user, password string) bool) {
	t.Parallel()
	node := nodetest.Start(t, "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms=SCRAM-SHA-512",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"connection.failed.authentication.delay.ms=0")
	text, err := os.ReadFile(shopFile)
	if err != nil {
		t.Fatal(err)
	}
	return shell{t, node.Address}, string(text), func(user, password string) bool {
		client, err := kgo.NewClient(kgo.SeedBrokers(node.Listeners()[1].Bound), kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		return client.Ping(t.Context()) == nil
	}
}

func TestApplyShowsAndMakesOnlyWhatDiffers(t *testing.T) {
	s, shop, _ := applyShell(t)
	const created = `KafkaTopic Orders: created
  + partitions: 3
  + replicas: 1
  + config.cleanup.policy: delete,compact
  + config.min.cleanable.dirty.ratio: 0.50
  + config.preallocate: false
  + config.retention.bytes: 9223372036854775807
  + config.retention.ms: 604800000
KafkaUser shop: created
  + acl: allow write on topic Orders
  + acl: allow describe on topic Orders
  + acl: deny all on topic Orders from 10.0.0.0/8
  + acl: allow write on transactional_id prefix shop-
  + acl: allow idempotent_write on cluster
  + quota.controller_mutation_rate: 0.5
  + quota.producer_byte_rate: 1048576
  + password
`
	const kept = "  note: it keeps the password that it has; --reset-passwords sets the Secret's\n"
	const unchanged = "KafkaTopic Orders: unchanged\nKafkaUser shop: unchanged\n" + kept
	s.prints("apply --dry-run -f "+shopFile, created+"This was a dry run; nothing was changed.\n")
	s.prints("apply -f "+shopFile, created)
	s.run("topic alter Orders -c leader.replication.throttled.replicas=*", "")
	s.run("acl add --principal User:* --operation read --topic Orders", "")
	s.prints("apply -f "+shopFile, unchanged)

	next := strings.NewReplacer("partitions: 3", "partitions: 4", "6.048e+08", "1000", "preallocate: False", "segment.ms: 60000",
		"[Write, Describe]", "[Write, Read]", "producerByteRate", "consumerByteRate", "Rate: 0.5", "Rate: 2").Replace(shop)
	if got := s.run("apply -f -", next); got != `KafkaTopic Orders: changed
  ~ partitions: 3 -> 4
  ~ config.retention.ms: 604800000 -> 1000
  + config.segment.ms: 60000
  - config.preallocate: false
KafkaUser shop: changed
  + acl: allow read on topic Orders
  - acl: allow describe on topic Orders
  + quota.consumer_byte_rate: 1048576
  ~ quota.controller_mutation_rate: 0.5 -> 2
  - quota.producer_byte_rate: 1048576
`+kept {
		t.Errorf("the change printed\n%s", got)
	}
	if got := s.run("apply -f -", next); got != unchanged {
		t.Errorf("the same again printed\n%s", got)
	}
	if got := s.run("acl list", ""); !strings.Contains(got, "User:*") {
		t.Errorf("an ACL of all users went with one user's:\n%s", got)
	}
}

func TestOneBadManifestChangesNothing(t *testing.T) {
	s, shop, _ := applyShell(t)
	s.run("topic create old -p 2", "")
	good := shop + manifest("Topic", "new", "{}")
	for bad, want := range map[string]string{
		manifest("Topic", "z", "{partitons: 1}"):                                                                                   "standard input:61: KafkaTopic z: spec.partitons: unknown field; did you mean partitions?",
		manifest("Topic", "z", "{replicas: 3}"):                                                                                    "standard input:61: KafkaTopic z: spec.replicas: ",
		manifest("Topic", "z", "\n config:\n  segment.ms: soon"):                                                                   "standard input:63: KafkaTopic z: spec.config.segment.ms: ",
		manifest("Topic", "old", "{config: {retention.sm: 1}}"):                                                                    "KafkaTopic old: spec.config.retention.sm: ",
		manifest("Topic", "old", "{partitions: 1}"):                                                                                "spec.partitions: the topic has 2, and partitions cannot be taken away",
		manifest("Topic", "old", "{partitions: 2000000000}"):                                                                       "KafkaTopic old: spec.partitions: ",
		manifest("Topic", "old", "{partitions: 3, replicas: 2}"):                                                                   `"klamm topic alter old --replication-factor 2"`,
		manifest("User", "z", "{quotas: {producerByteRate: -1}}"):                                                                  "KafkaUser z: spec.quotas.producerByteRate: want a whole number",
		manifest("User", "z", "{authentication: {type: scram-sha-512, password: {valueFrom: {secretKeyRef: {name: x, key: y}}}}}"): `there is no Secret "x" among the manifests`,
	} {
		if printed := s.fails("apply -f -", good+bad, want); printed != "" {
			t.Errorf("a refusal printed %s", printed)
		}
	}
	s.prints("topic list", "NAME  PARTITIONS  REPLICAS\nold   2           1\n")
	for _, list := range []string{"user", "acl", "quota"} {
		s.prints(list+" list --json", "[]\n")
	}
}

func TestApplyKeepsAPasswordUnlessToldOtherwise(t *testing.T) {
	s, shop, logsIn := applyShell(t)
	s.run("user set bob", "bob's own")
	input := shop + manifest("User", "ann", "{authentication: {type: scram-sha-512}}") + manifest("User", "bob", "{quotas: {requestPercentage: 50}}")
	generated := func(line string) string {
		var results []struct{ Name, Password string }
		printed := s.run(line+" --json -f -", input)
		if err := json.Unmarshal([]byte(printed), &results); err != nil || strings.Contains(printed, "hunter2") {
			t.Fatalf("%s printed %s: %v", line, printed, err)
		}
		return results[2].Password
	}
	dry, first := generated("apply --dry-run"), generated("apply")
	s.run("user set shop", "rotated")
	if again := generated("apply"); dry != "" || again != "" || !logsIn("ann", first) || !logsIn("shop", "rotated") {
		t.Errorf("generated %q, %q and %q, or a password does not hold", dry, first, again)
	}
	generated("apply --reset-passwords")
	if !logsIn("shop", "hunter2") || logsIn("shop", "rotated") || !logsIn("ann", first) || !logsIn("bob", "bob's own") {
		t.Error("--reset-passwords did not set just those of the Secrets")
	}
}

func TestALineThatAManifestLacksLosesNoRecord(t *testing.T) {
	s := newShell(t, "log.retention.hours=2", "log.retention.bytes=5000", "log.cleaner.min.compaction.lag.ms=10")
	s.run("topic create ledger", "")
	bare := manifest("Topic", "ledger", "{}")
	for setting, fallback := range map[string]string{
		"retention.ms=-1": "7200000", "retention.ms=7200001": "7200000", "retention.bytes=-1": "5000", "cleanup.policy=compact": "delete",
		"delete.retention.ms=86400001": "86400000", "min.compaction.lag.ms=11": "10", "min.insync.replicas=2": "1",
	} {
		key, value, _ := strings.Cut(setting, "=")
		s.run("topic alter ledger -c "+setting, "")
		s.fails("apply -f -", bare, "standard input:5: KafkaTopic ledger: spec.config."+key+": the topic has "+value+", and the default of "+fallback+" could lose")
		s.run("apply -f -", manifest("Topic", "ledger", "{config: {"+key+": "+fallback+"}}"))
		s.run("apply -f -", bare)
	}
	s.run("topic alter ledger -c retention.ms=7199999 -c retention.bytes=1 -c cleanup.policy=compact,delete -c remote.storage.enable=false "+
		"-c unclean.leader.election.enable=true", "")
	if got := s.run("apply -f -", bare); strings.Count(got, "- config.") != 5 {
		t.Errorf("settings whose defaults keep more gave\n%s", got)
	}
}

func TestApplyPassesOverOtherKinds(t *testing.T) {
	s := newShell(t)
	input := manifest("Connect", "c", "{replicas: 1}") + manifest("Topic", "a", "{}") + "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}}"
	if got := s.run("apply -f -", input); got != "KafkaTopic a: created\nKafkaConnect c: ignored\nDeployment d: ignored\n" {
		t.Errorf("printed\n%s", got)
	}
}

func TestApplySaysHowFarItCame(t *testing.T) {
	s := newShell(t, "klamm.max.partitions=3")
	input := manifest("Topic", "a", "{partitions: 2}") + manifest("Topic", "b", "{partitions: 2}") + manifest("Topic", "c", "{}")
	if got := s.fails("apply -f -", input, "KafkaTopic b failed"); got != "KafkaTopic a: created\n  + partitions: 2\n"+
		"KafkaTopic b: failed\n  + partitions: 2\nKafkaTopic c: skipped\n" {
		t.Errorf("printed\n%s", got)
	}
	s.prints("topic list", "NAME  PARTITIONS  REPLICAS\na     2           1\n")
}

func TestApplyLeavesResourcesOnHold(t *testing.T) {
	s := newShell(t)
	input := manifest("Topic", "a, annotations: {strimzi.io/managed: 'false'}", "{}") +
		manifest("User", "b, annotations: {strimzi.io/pause-reconciliation: 'true'}", "{quotas: {requestPercentage: 1}}") +
		manifest("User", "c", "{authentication: {type: tls-external}, quotas: {requestPercentage: 1}}")
	if got := s.run("apply -f -", input); got != "KafkaTopic a: unmanaged\nKafkaUser b: paused\nKafkaUser CN=c: created\n  + quota.request_percentage: 1\n" {
		t.Errorf("printed\n%s", got)
	}
	s.fails("apply -f "+shopFile, "", "shop.yaml:28: KafkaUser shop: spec.authorization: No authorizer")
	s.prints("topic list --json", "[]\n")
}

func TestApplyFindsAMissingRightBeforeItChangesAnything(t *testing.T) {
	s := newShell(t, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found=true",
		"listeners=PLAINTEXT://127.0.0.1:0")
	s.run("acl add --principal User:ANONYMOUS --cluster --operation describe --operation describe-configs --operation alter-configs --operation create", "")
	s.fails("apply -f "+shopFile, "", "spec.authorization: this needs Alter on the cluster")
	s.prints("topic list --json", "[]\n")
}
