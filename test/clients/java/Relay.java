package io.klamm.clients;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** Copies one topic to another exactly once, partition by partition. Any error ends it. */
public final class Relay {
  private Relay() {}

  /** Takes the brokers' addresses and the two topics, and runs until it is killed. */
  public static void main(String[] args) {
    var rig = new Rig(args[0]);
    String from = args[1];
    String to = args[2];
    try (var producer = rig.producer("transactional.id=" + from);
        var consumer = rig.consumer("group.id=" + from, "isolation.level=read_committed",
            "session.timeout.ms=45000")) {
      producer.initTransactions();
      consumer.subscribe(List.of(from));
      System.out.println("ready");
      while (true) {
        var records = consumer.poll(Duration.ofSeconds(1));
        if (records.isEmpty()) {
          continue;
        }
        producer.beginTransaction();
        var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
        for (var record : records) {
          producer.send(new ProducerRecord<>(to, record.partition(), record.key(), record.value()));
          offsets.put(new TopicPartition(from, record.partition()),
              new OffsetAndMetadata(record.offset() + 1));
        }
        producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
        producer.commitTransaction();
      }
    }
  }
}
