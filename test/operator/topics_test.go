package operator

import (
	"github.com/klamm-io/klamm/test/internal/broker"
)

const topic, user = "KafkaTopic", "KafkaUser"

func topicsFollowTheirResources(r *rig) {
	r.start()
	r.put(topic, "orders", "{topicName: Orders, partitions: 2, replicas: 1, config: {retention.ms: 604799999, preallocate: false, min.cleanable.dirty.ratio: 0.25}}")
	status := r.ready(topic, "orders").At("status")
	r.equal(status.Text("topicName"), "Orders")
	broker.Contains(r.t, r.klamm("topic describe Orders"), "ID "+status.Text("topicId")+" PARTITIONS 2", "retention.ms 604799999", "preallocate false", "ratio 0.25")

	r.put(topic, "orders", "{topicName: Orders, partitions: 3, config: {retention.bytes: 9223372036854775807}}")
	version := r.ready(topic, "orders").Text("metadata", "resourceVersion")
	matching := r.klamm("topic describe Orders")
	broker.Contains(r.t, matching, "PARTITIONS 3", "retention.bytes 9223372036854775807")
	r.equal(r.shows("topic describe Orders", "retention.ms"), false)

	r.klamm("topic alter Orders -c retention.bytes=1 -c segment.ms=5000")
	r.await("a repair", func() bool { return r.klamm("topic describe Orders") == matching })
	r.equal(r.get(topic, "orders").Text("metadata", "resourceVersion"), version)
	r.klamm("topic delete Orders")
	r.await("the topic's return", func() bool { return r.shows("topic list", "Orders 3 1") })

	r.patch(topic, "orders", "spec: {topicName: other}")
	r.refused(topic, "orders", "InvalidResource", `spec.topicName: this resource manages "Orders"`)
}

func adoptionLosesNoSetting(r *rig) {
	r.klamm("topic create ledger -p 2 -c retention.ms=-1 -c max.message.bytes=5000")
	produce := r.command("produce ledger")
	produce.Stdin = "entry\n"
	produce.Run(r.t)
	before := r.klamm("topic describe ledger")
	r.start()
	r.put(topic, "ledger", "{partitions: 4}")
	r.refused(topic, "ledger", "InvalidResource", "spec.config.retention.ms: the topic has -1")
	r.equal(r.klamm("topic describe ledger"), before)

	r.put(topic, "ledger", "{config: {retention.ms: -1}}")
	broker.Contains(r.t, before, "ID "+r.ready(topic, "ledger").Text("status", "topicId")+" ")
	r.equal(r.shows("topic describe ledger", "5000"), false)

	r.put(topic, "ledger", "{partitions: 2}")
	r.refused(topic, "ledger", "InvalidResource", "could lose records")
	r.equal(r.shows("topic describe ledger", "retention.ms -1"), true)
	r.equal(r.klamm("consume ledger --from start -n 1"), "entry")
}

func oneResourceManagesATopic(r *rig) {
	r.start("--delete-topics", "--resync", "1h")
	r.put(topic, "b", "{topicName: shared, config: {segment.ms: 1111}}")
	id := r.ready(topic, "b").Text("status", "topicId")
	for _, name := range []string{"a", "c"} {
		r.put(topic, name, "{topicName: shared, config: {segment.ms: 2222}}")
		r.refused(topic, name, "ResourceConflict", "KafkaTopic b")
	}
	r.remove(topic, "c")
	r.equal(r.shows("topic describe shared", "segment.ms 1111"), true)
	r.remove(topic, "b")
	r.equal(r.ready(topic, "a").Text("status", "topicId"), id)
	r.equal(r.shows("topic describe shared", "segment.ms 2222"), true)
	r.remove(topic, "a")
	r.equal(r.klamm("topic list --json"), "[]")
}

func dataGoesOnlyByOptIn(r *rig) {
	operator := r.start()
	for name, more := range map[string]string{"kept": "", "marked": ", annotations: {klamm.io/delete-topic: 'true'}", "remade": ", annotations: {klamm.io/delete-topic: 'true'}"} {
		r.put(topic, name+more, "{}")
		r.ready(topic, name)
	}
	r.remove(topic, "kept")
	operator.Stop()
	r.Delete(r.path(topic, "marked"))
	r.Delete(r.path(topic, "remade"))
	r.klamm("topic delete remade")
	r.klamm("topic create remade")

	r.start("--delete-topics")
	r.await("the deletions", func() bool { return len(r.get(topic, "").List("items")) == 0 })
	for name, more := range map[string]string{"spared": ", annotations: {klamm.io/delete-topic: 'false'}", "usual": ""} {
		r.put(topic, name+more, "{}")
		r.ready(topic, name)
		r.remove(topic, name)
	}
	r.equal(r.klamm("topic list"), "NAME PARTITIONS REPLICAS kept 1 1 remade 1 1 spared 1 1")
}

func otherClustersResourcesAreLeftAlone(r *rig) {
	r.put(topic, "theirs", "{}")
	r.patch(topic, "theirs", "metadata: {labels: {strimzi.io/cluster: strimzi}}")
	r.put(user, "nobodys", "{authentication: {type: scram-sha-512}}")
	r.patch(user, "nobodys", "metadata: {labels: null}")
	version := func(kind, name string) string { return r.get(kind, name).Text("metadata", "resourceVersion") }
	before := version(topic, "theirs") + version(user, "nobodys")

	operator := r.start("--delete-topics")
	r.put(topic, "moved, finalizers: [strimzi.io/topic-operator]", "{}")
	r.put(user, "ann", "{authentication: {type: scram-sha-512}}")
	r.equal(r.ready(topic, "moved").Text("metadata", "finalizers"), "[strimzi.io/topic-operator operator.klamm.io/events]")
	r.ready(user, "ann")
	r.patch(topic, "moved", "{metadata: {labels: {strimzi.io/cluster: strimzi}}, spec: {partitions: 5}}")
	r.await("the topic's release", func() bool {
		return r.get(topic, "moved").Text("metadata", "finalizers") == "[strimzi.io/topic-operator]"
	})
	operator.Stop()
	r.patch(user, "ann", "metadata: {labels: null}")
	r.start()
	r.remove(user, "ann")

	r.equal(r.klamm("topic list"), "NAME PARTITIONS REPLICAS moved 1 1")
	r.equal(r.klamm("user list"), "NAME MECHANISM ITERATIONS ann SCRAM-SHA-512 4096")
	r.equal(version(topic, "theirs")+version(user, "nobodys"), before)
}

func holdsStopAllChanges(r *rig) {
	r.start("--delete-topics")
	for name, hold := range map[string][2]string{
		"paused": {"strimzi.io/pause-reconciliation: 'true'", "ReconciliationPaused"}, "unmanaged": {"strimzi.io/managed: 'false'", "Unmanaged"},
	} {
		r.put(topic, name, "{}")
		r.ready(topic, name)
		r.put(topic, name+", annotations: {"+hold[0]+"}", "{partitions: 2}")
		r.reports(topic, name, hold[1], "")
		r.equal(r.shows("topic list", name+" 1 1"), true)
		r.put(topic, name, "{partitions: 2}")
		r.ready(topic, name)
		r.put(topic, name+", annotations: {"+hold[0]+"}", "{partitions: 2}")
		r.remove(topic, name)
		r.equal(r.shows("topic list", name+" 2 1"), true)
	}
}

func badResourcesChangeNothing(r *rig) {
	r.klamm("topic create old -p 2")
	r.klamm("quota set --user node --request-time 77")
	before := r.klamm("topic describe old")
	r.start("--delete-topics", "--protected-user", "User:node", "--issuer=")
	const grant = "authorization: {type: simple, acls: [{resource: {type: cluster}, operations: [All]}]}"
	for _, bad := range [][5]string{
		{topic, "old", "{partitions: 1, config: {segment.ms: 5000}}", "InvalidResource", "spec.partitions: the topic has 2"},
		{topic, "old", "{partitions: 3, replicas: 2}", "InvalidResource", "klamm topic alter old --replication-factor 2"},
		{topic, "old", "{partitions: 3, config: {segment.ms: soon}}", "InvalidResource", "spec.config.segment.ms: "},
		{topic, "new", "{replicas: 3}", "InvalidResource", "spec.replicas: "},
		{topic, "new", "{topicName: __consumer_offsets}", "InvalidResource", "the cluster's own topic"},
		{user, "ann", "{authentication: {type: scram-sha-512}, quotas: {producerByteRate: 0}, " + grant + "}", "InvalidResource", "spec.quotas.producerByteRate: "},
		{user, "ann", "{authentication: {type: tls}, " + grant + "}", "InvalidResource", "no --issuer"},
		{user, "ann", "{authentication: {type: scram-sha-512}, template: {secret: {metadata: {labels: {team: 'a b'}}}}}", "InvalidResource", "spec.template.secret.metadata.labels: "},
		{user, "vault", "{" + fromVault + "}", "InvalidResource", "secretKeyRef.name: the operator writes the Secret that has the user's name"},
		{user, "root", "{authentication: {type: tls-external}, " + grant + "}", "ProtectedUser", "CN=root"},
		{user, "node", "{authentication: {type: scram-sha-512}}", "ProtectedUser", "node"},
	} {
		r.put(bad[0], bad[1], bad[2])
		r.refused(bad[0], bad[1], bad[3], bad[4])
		r.remove(bad[0], bad[1])
	}
	r.equal(r.klamm("topic describe old"), before)
	r.equal(r.klamm("topic list --internal"), "NAME PARTITIONS REPLICAS old 2 1")
	r.equal(r.klamm("acl list --json")+r.klamm("user list --json"), "[][]")
	r.equal(r.shows("quota list", "77"), true)
	r.equal(len(r.get("Secret", "").List("items")), 0)
}
