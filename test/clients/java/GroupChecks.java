package io.klamm.clients;

import static io.klamm.clients.Rig.await;
import static io.klamm.clients.Rig.expect;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.MemberToRemove;
import org.apache.kafka.clients.admin.RemoveMembersFromConsumerGroupOptions;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** A group's life under one protocol: members come and go, and an admin edits its offsets. */
final class GroupChecks {
  private static final int PARTITIONS = 2;

  private final Rig rig;
  /** The name of both the group and its topic. */
  private final String name;
  private final String[] protocol;
  private final List<KafkaConsumer<String, String>> members = new ArrayList<>();
  /** What the members have read since the last check, as "partition@offset". */
  private final List<String> read = new ArrayList<>();

  private GroupChecks(Rig rig, String name, String[] protocol) {
    this.rig = rig;
    this.name = name;
    this.protocol = protocol;
  }

  static void run(Rig rig, String name, String... protocol) throws Exception {
    var group = new GroupChecks(rig, name, protocol);
    TopicPartition first = rig.create(name, PARTITIONS, Map.of());
    group.rebalance(first);
    group.administer(first);
  }

  private void rebalance(TopicPartition first) throws Exception {
    join("client.id=a");
    settle("[2]", "[0@0, 1@0]");
    join("client.id=b");
    settle("[1, 1]", "[0@1, 1@1]");
    await("the members", this::describe, "[a " + numbers(members.get(0).assignment())
        + ", b " + numbers(members.get(1).assignment()) + "]");
    expect("deleting a live group", this::delete, "GroupNotEmptyException");
    expect("editing a live group", () -> edit(first), "UnknownMemberIdException");
    members.remove(0).close();
    settle("[2]", "[0@2, 1@2]");
    members.remove(0).close();
    await("the members", this::describe, "[]");
  }

  private void administer(TopicPartition first) throws Exception {
    expect("the offsets", this::offsets, "{0=3 , 1=3 }");
    edit(first);
    expect("the edited offsets", this::offsets, "{0=2 again, 1=3 }");
    join("client.id=c", "group.instance.id=fixed");
    settle("[2]", "[0@2, 0@3, 1@3]");
    members.remove(0).close();
    expect("a static member that has closed", () -> describe().size(), "1");
    var fixed = new RemoveMembersFromConsumerGroupOptions(List.of(new MemberToRemove("fixed")));
    rig.admin.removeMembersFromConsumerGroup(name, fixed).all().get();
    expect("the members after a removal", this::describe, "[]");

    rig.admin.deleteConsumerGroupOffsets(name, Set.of(first)).all().get();
    expect("the offsets that are left", this::offsets, "{1=4 }");
    expect("whether the group is listed", this::isListed, "true");
    delete();
    expect("whether a deleted group is listed", this::isListed, "false");
    expect("deleting it again", this::delete, "GroupIdNotFoundException");
  }

  private void join(String... own) {
    var member = rig.consumer(Stream.of(protocol, own, new String[] {"group.id=" + name})
        .flatMap(Stream::of).toArray(String[]::new));
    member.subscribe(List.of(name));
    members.add(member);
  }

  /** Awaits each member's share, writes a record to each partition, and commits what is read. */
  private void settle(String shares, String records) throws Exception {
    await("the shares of " + name, () -> {
      poll();
      return members.stream().map(member -> member.assignment().size()).toList();
    }, shares);
    try (var producer = rig.producer()) {
      for (int partition = 0; partition < PARTITIONS; partition++) {
        producer.send(new ProducerRecord<>(name, partition, null, "")).get();
      }
    }
    await("what " + name + " reads", () -> {
      poll();
      return read.stream().sorted().toList();
    }, records);
    read.clear();
    members.forEach(KafkaConsumer::commitSync);
  }

  private void poll() {
    for (var member : members) {
      member.poll(Rig.POLL).forEach(record -> read.add(record.partition() + "@" + record.offset()));
    }
  }

  private List<String> describe() throws Exception {
    return rig.admin.describeConsumerGroups(List.of(name)).all().get().get(name).members().stream()
        .map(member -> member.clientId() + " " + numbers(member.assignment().topicPartitions()))
        .sorted().toList();
  }

  private static List<Integer> numbers(Collection<TopicPartition> partitions) {
    return partitions.stream().map(TopicPartition::partition).sorted().toList();
  }

  private Map<Integer, String> offsets() throws Exception {
    var offsets = new TreeMap<Integer, String>();
    rig.admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get().forEach(
        (partition, at) -> offsets.put(partition.partition(), at.offset() + " " + at.metadata()));
    return offsets;
  }

  private Void edit(TopicPartition partition) throws Exception {
    var offsets = Map.of(partition, new OffsetAndMetadata(2, "again"));
    return rig.admin.alterConsumerGroupOffsets(name, offsets).partitionResult(partition).get();
  }

  private Void delete() throws Exception {
    return rig.admin.deleteConsumerGroups(List.of(name)).all().get();
  }

  @SuppressWarnings({"deprecation", "removal"}) // the older clients have no listGroups
  private boolean isListed() throws Exception {
    return rig.admin.listConsumerGroups().all().get().stream()
        .anyMatch(group -> group.groupId().equals(name));
  }
}
