package io.klamm.clients;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Makes clients for a cluster of three brokers, and compares what they get, as text. */
final class Rig {
  static final Duration POLL = Duration.ofMillis(20);
  /** Only a hang reaches it, and sooner than the Go test's own limit. */
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  final Admin admin;
  private final String seeds;

  Rig(String seeds) {
    this.seeds = seeds;
    admin = Admin.create(settings());
  }

  /** The lines are "key=value". */
  KafkaProducer<String, String> producer(String... lines) {
    Map<String, Object> settings = settings(lines);
    settings.put("enable.idempotence", "true");
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  KafkaConsumer<String, String> consumer(String... lines) {
    Map<String, Object> settings = settings(lines);
    settings.putIfAbsent("auto.offset.reset", "earliest");
    settings.put("enable.auto.commit", "false");
    settings.put("fetch.max.wait.ms", "100");
    return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
  }

  private Map<String, Object> settings(String... lines) {
    var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", seeds));
    for (String line : lines) {
      String[] pair = line.split("=", 2);
      settings.put(pair[0], pair[1]);
    }
    return settings;
  }

  /** Returns the first partition of a new topic. */
  TopicPartition create(String topic, int partitions, Map<String, String> settings)
      throws Exception {
    var wanted = new NewTopic(topic, partitions, (short) 3).configs(settings);
    admin.createTopics(List.of(wanted)).all().get();
    var first = new TopicPartition(topic, 0);
    await("the end of " + first, () -> offset(first, OffsetSpec.latest()), "0");
    return first;
  }

  long offset(TopicPartition partition, OffsetSpec which) throws Exception {
    return admin.listOffsets(Map.of(partition, which)).partitionResult(partition).get().offset();
  }

  /** Reads a partition from its start, until the consumer's position is this offset. */
  static List<ConsumerRecord<String, String>> read(
      KafkaConsumer<String, String> consumer, TopicPartition partition, long end) throws Exception {
    consumer.assign(List.of(partition));
    consumer.seekToBeginning(List.of(partition));
    var records = new ArrayList<ConsumerRecord<String, String>>();
    await("the position in " + partition, () -> {
      consumer.poll(POLL).forEach(records::add);
      return consumer.position(partition);
    }, Long.toString(end));
    return records;
  }

  /** What a call returns, or the name of the error with which the broker or client refuses it. */
  private static String outcome(Callable<?> call) throws Exception {
    try {
      return String.valueOf(call.call());
    } catch (ExecutionException failed) {
      return failed.getCause().getClass().getSimpleName();
    } catch (KafkaException refused) {
      return refused.getClass().getSimpleName();
    }
  }

  static void expect(String what, Callable<?> call, String want) throws Exception {
    await(what, call, want, Duration.ZERO);
  }

  /** Is expect for what a broker may take a moment to learn. */
  static void await(String what, Callable<?> call, String want) throws Exception {
    await(what, call, want, PATIENCE);
  }

  private static void await(String what, Callable<?> call, String want, Duration patience)
      throws Exception {
    long began = System.nanoTime();
    for (String got = outcome(call); !got.equals(want); got = outcome(call)) {
      if (System.nanoTime() - began >= patience.toNanos()) {
        throw new AssertionError(what + ":\n got " + got + "\nwant " + want);
      }
      Thread.sleep(POLL.toMillis());
    }
  }
}
