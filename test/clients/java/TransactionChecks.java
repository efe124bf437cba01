package io.klamm.clients;

import static io.klamm.clients.Rig.await;
import static io.klamm.clients.Rig.expect;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** Commits, aborts and fencing, as each level of isolation sees them. */
final class TransactionChecks {
  private TransactionChecks() {}

  static void run(Rig rig) throws Exception {
    var ledger = rig.create("ledger", 1, Map.of());
    try (var producer = rig.producer("transactional.id=clerk");
        var successor = rig.producer("transactional.id=clerk");
        var committed = rig.consumer("isolation.level=read_committed", "group.id=clerks");
        var uncommitted = rig.consumer()) {
      producer.initTransactions();
      begin(producer, "kept", ledger, committed, 10);
      producer.commitTransaction();
      begin(producer, "aborted", ledger, committed, 20);
      producer.abortTransaction();
      expect("the group's offset", () -> offset(committed, ledger), "10");

      begin(producer, "fenced", ledger, committed, 30);
      await("the last stable offset", () -> committed.endOffsets(List.of(ledger)), "{ledger-0=4}");
      expect("the end", () -> uncommitted.endOffsets(List.of(ledger)), "{ledger-0=5}");
      expect("what is committed", () -> values(committed, ledger, 4), "[0 kept]");

      successor.initTransactions();
      expect("a commit after fencing", () -> {
        producer.commitTransaction();
        return "committed";
      }, "ProducerFencedException");
      expect("the group's offset after fencing", () -> offset(committed, ledger), "10");
      begin(successor, "later", ledger, committed, 40);
      successor.commitTransaction();
      expect("what is committed at last", () -> values(committed, ledger, 8), "[0 kept, 6 later]");
      expect("what was written", () -> values(uncommitted, ledger, 8),
          "[0 kept, 2 aborted, 4 fenced, 6 later]");
      expect("the group's last offset", () -> offset(committed, ledger), "40");
    }
  }

  /** Opens a transaction with one record, and an offset of the consumer's group. */
  private static void begin(KafkaProducer<String, String> producer, String value,
      TopicPartition partition, KafkaConsumer<String, String> consumer, long offset)
      throws Exception {
    producer.beginTransaction();
    producer.send(new ProducerRecord<>(partition.topic(), value)).get();
    producer.sendOffsetsToTransaction(
        Map.of(partition, new OffsetAndMetadata(offset)), consumer.groupMetadata());
  }

  private static long offset(KafkaConsumer<String, String> consumer, TopicPartition partition) {
    return consumer.committed(Set.of(partition)).get(partition).offset();
  }

  private static List<String> values(
      KafkaConsumer<String, String> consumer, TopicPartition partition, long end) throws Exception {
    return Rig.read(consumer, partition, end).stream()
        .map(record -> record.offset() + " " + record.value()).toList();
  }
}
