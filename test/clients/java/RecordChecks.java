package io.klamm.clients;

import static io.klamm.clients.Rig.expect;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;

/** Codecs, headers, nulls, offsets by time, and records that a broker refuses. */
final class RecordChecks {
  private RecordChecks() {}

  static void run(Rig rig) throws Exception {
    for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
      oneBatch(rig, codec);
    }
    stampedAndLimited(rig);
  }

  /** The topic has the codec's name, so that the Go test can see what was stored. */
  private static void oneBatch(Rig rig, String codec) throws Exception {
    var partition = rig.create(codec, 1, Map.of("retention.ms", "-1"));
    List<Header> headers = List.of(new RecordHeader("a", "1".getBytes(StandardCharsets.UTF_8)),
        new RecordHeader("a", null), new RecordHeader("b", new byte[0]));
    try (var producer = rig.producer("compression.type=" + codec, "linger.ms=60000")) {
      producer.send(new ProducerRecord<>(codec, 0, 1000L, "key", "välue", headers));
      producer.send(new ProducerRecord<>(codec, 0, 3000L, null, ""));
      producer.send(new ProducerRecord<>(codec, 0, 2000L, "", null, List.of()));
      var last = producer.send(new ProducerRecord<>(codec, 0, 4000L, "last", "value"));
      producer.flush();
      expect("the last offset in " + codec, () -> last.get().offset(), "3");
    }
    try (var consumer = rig.consumer()) {
      expect("the records in " + codec,
          () -> Rig.read(consumer, partition, 4).stream().map(RecordChecks::show).toList(),
          "[0@1000 key:välue a=1 a=null b=, 1@3000 null:, 2@2000 :null, 3@4000 last:value]");
      var found = new ArrayList<String>();
      for (long time : new long[] {0, 1000, 1001, 2000, 3001, 4001}) {
        var first = consumer.offsetsForTimes(Map.of(partition, time)).get(partition);
        found.add(first == null ? "none" : first.offset() + "@" + first.timestamp());
      }
      expect("offsets by time in " + codec, () -> found,
          "[0@1000, 0@1000, 1@3000, 1@3000, 3@4000, none]");
    }
    expect("the admin's offset by time",
        () -> rig.offset(partition, OffsetSpec.forTimestamp(3500)), "3");
  }

  private static String show(ConsumerRecord<String, String> record) {
    var text = new StringBuilder(
        record.offset() + "@" + record.timestamp() + " " + record.key() + ":" + record.value());
    for (Header header : record.headers()) {
      text.append(" " + header.key() + "="
          + (header.value() == null ? null : new String(header.value(), StandardCharsets.UTF_8)));
    }
    return text.toString();
  }

  private static void stampedAndLimited(Rig rig) throws Exception {
    var partition = rig.create("strict", 1, Map.of("message.timestamp.type", "LogAppendTime",
        "max.message.bytes", "1000", "cleanup.policy", "compact,delete"));
    try (var producer = rig.producer(); var consumer = rig.consumer("auto.offset.reset=none")) {
      final long stamp =
          producer.send(new ProducerRecord<>("strict", 0, 1L, "k", "v")).get().timestamp();
      expect("a record too large",
          () -> producer.send(new ProducerRecord<>("strict", "k", "v".repeat(1000))).get(),
          "RecordTooLargeException");
      expect("no key in a compacted topic",
          () -> producer.send(new ProducerRecord<>("strict", "v")).get(), "InvalidRecordException");
      expect("the offset after two refusals",
          () -> producer.send(new ProducerRecord<>("strict", "k", "v")).get().offset(), "1");
      var first = Rig.read(consumer, partition, 2).get(0);
      expect("the broker's time", () -> first.timestampType() + " " + first.timestamp(),
          "LogAppendTime " + stamp);

      var deleted = rig.admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(1)));
      expect("the start", () -> deleted.lowWatermarks().get(partition).get().lowWatermark(), "1");
      consumer.seek(partition, 0);
      Rig.await("a deleted record", () -> consumer.poll(Rig.POLL), "OffsetOutOfRangeException");
    }
  }
}
