package io.klamm.clients;

import static io.klamm.clients.Rig.await;
import static io.klamm.clients.Rig.expect;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.DescribeTopicsResult;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.admin.UserScramCredentialDeletion;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.quota.ClientQuotaFilter;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** The admin calls that all three clients have, but for those of groups and records. */
final class AdminChecks {
  private static final String TOPIC = "managed";

  private final Admin admin;

  private AdminChecks(Admin admin) {
    this.admin = admin;
  }

  static void run(Rig rig) throws Exception {
    var checks = new AdminChecks(rig.admin);
    checks.topics();
    checks.settings();
    checks.replicas();
    checks.acls();
    checks.quotasAndUsers();
    rig.admin.deleteTopics(List.of(TOPIC)).all().get();
    await("a deleted topic", checks::layout, "UnknownTopicOrPartitionException");
  }

  private void topics() throws Exception {
    expect("the brokers",
        () -> admin.describeCluster().nodes().get().stream().map(Node::id).sorted().toList(),
        "[1, 2, 3]");
    var topic = new NewTopic(TOPIC, Map.of(0, List.of(1, 2))).configs(Map.of("segment.ms", "9000"));
    expect("the new topic's setting",
        () -> show(admin.createTopics(List.of(topic)).config(TOPIC).get().get("segment.ms")),
        "9000 DYNAMIC_TOPIC_CONFIG");
    expect("the same topic again", () -> create(topic), "TopicExistsException");
    expect("too many replicas", () -> create(new NewTopic("wide", 1, (short) 4)),
        "InvalidReplicationFactorException");
    expect("a wrong name", () -> create(new NewTopic("a b", 1, (short) 1)),
        "InvalidTopicException");
    var more = NewPartitions.increaseTo(2, List.of(List.of(3, 1)));
    admin.createPartitions(Map.of(TOPIC, more)).all().get();
    await("the partitions", this::layout, "[1 of [1, 2], 3 of [3, 1]]");
    await("whether it is listed", () -> admin.listTopics().names().get().contains(TOPIC), "true");
  }

  private Void create(NewTopic topic) throws Exception {
    return admin.createTopics(List.of(topic)).all().get();
  }

  /** Each partition's leader and replicas. */
  private List<String> layout() throws Exception {
    DescribeTopicsResult result = admin.describeTopics(List.of(TOPIC));
    Object future;
    try {
      future = DescribeTopicsResult.class.getMethod("allTopicNames").invoke(result);
    } catch (NoSuchMethodException before31) {
      future = DescribeTopicsResult.class.getMethod("all").invoke(result);
    }
    var topic = (TopicDescription) ((Map<?, ?>) ((KafkaFuture<?>) future).get()).get(TOPIC);
    return topic.partitions().stream().map(partition ->
        partition.leader().id() + " of " + partition.replicas().stream().map(Node::id).toList())
        .toList();
  }

  private void settings() throws Exception {
    var topic = new ConfigResource(ConfigResource.Type.TOPIC, TOPIC);
    alter(topic, AlterConfigOp.OpType.APPEND, "cleanup.policy", "compact");
    await("a list", () -> setting(topic, "cleanup.policy"), "delete,compact DYNAMIC_TOPIC_CONFIG");
    alter(topic, AlterConfigOp.OpType.DELETE, "segment.ms", null);
    await("a deleted setting", () -> setting(topic, "segment.ms"), "604800000 DEFAULT_CONFIG");
    expect("a wrong value", () -> alter(topic, AlterConfigOp.OpType.SET, "segment.ms", "soon"),
        "InvalidConfigurationException");
    var brokers = new ConfigResource(ConfigResource.Type.BROKER, "");
    alter(brokers, AlterConfigOp.OpType.SET, "log.roll.ms", "7200000");
    await("a topic's default", () -> setting(topic, "segment.ms"),
        "7200000 DYNAMIC_DEFAULT_BROKER_CONFIG");
    expect("a broker's setting",
        () -> setting(new ConfigResource(ConfigResource.Type.BROKER, "2"), "node.id"),
        "2 STATIC_BROKER_CONFIG");
  }

  private Void alter(ConfigResource resource, AlterConfigOp.OpType type, String key, String value)
      throws Exception {
    var change = new AlterConfigOp(new ConfigEntry(key, value), type);
    return admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
  }

  private String setting(ConfigResource resource, String key) throws Exception {
    return show(admin.describeConfigs(List.of(resource)).all().get().get(resource).get(key));
  }

  private static String show(ConfigEntry entry) {
    return entry.value() + " " + entry.source();
  }

  private void replicas() throws Exception {
    var first = new TopicPartition(TOPIC, 0);
    var moved = Optional.of(new NewPartitionReassignment(List.of(3, 1)));
    admin.alterPartitionReassignments(Map.of(first, moved)).all().get();
    await("the moved partition", this::layout, "[1 of [3, 1], 3 of [3, 1]]");
    await("the moves", () -> admin.listPartitionReassignments().reassignments().get(), "{}");
    expect("an election",
        () -> admin.electLeaders(ElectionType.PREFERRED, Set.of(first)).partitions().get(),
        "{managed-0=Optional.empty}");
    await("the new leader", this::layout, "[3 of [3, 1], 3 of [3, 1]]");
    await("a broker's replicas",
        () -> admin.describeLogDirs(List.of(3)).allDescriptions().get().get(3).values().stream()
            .flatMap(directory -> directory.replicaInfos().keySet().stream())
            .filter(replica -> replica.topic().equals(TOPIC))
            .map(TopicPartition::partition).sorted().toList(),
        "[0, 1]");
  }

  private void acls() throws Exception {
    var acl = new AclBinding(new ResourcePattern(ResourceType.TOPIC, "man", PatternType.PREFIXED),
        new AccessControlEntry("User:ann", "*", AclOperation.READ, AclPermissionType.ALLOW));
    admin.createAcls(List.of(acl)).all().get();
    await("the ACLs", () -> admin.describeAcls(AclBindingFilter.ANY).values().get(),
        "[" + acl + "]");
    expect("the deleted ACLs", () -> admin.deleteAcls(List.of(acl.toFilter())).all().get(),
        "[" + acl + "]");
    await("the ACLs left", () -> admin.describeAcls(AclBindingFilter.ANY).values().get(), "[]");
  }

  private void quotasAndUsers() throws Exception {
    var ann = new ClientQuotaEntity(Map.of(ClientQuotaEntity.USER, "ann"));
    var rate = new ClientQuotaAlteration.Op("producer_byte_rate", 1024.0);
    admin.alterClientQuotas(List.of(new ClientQuotaAlteration(ann, List.of(rate)))).all().get();
    await("the quotas", () -> admin.describeClientQuotas(ClientQuotaFilter.all()).entities().get(),
        "{" + ann + "={producer_byte_rate=1024.0}}");

    var credential = new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 8192);
    admin.alterUserScramCredentials(
        List.of(new UserScramCredentialUpsertion("ann", credential, "secret"))).all().get();
    await("the credentials",
        () -> admin.describeUserScramCredentials().description("ann").get().credentialInfos(),
        "[" + credential + "]");
    admin.alterUserScramCredentials(
        List.of(new UserScramCredentialDeletion("ann", credential.mechanism()))).all().get();
    await("the users left", () -> admin.describeUserScramCredentials().users().get(), "[]");
  }
}
