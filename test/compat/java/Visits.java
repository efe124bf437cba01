package io.klamm.compat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes a record to the topic "visits" and reads it back, once for each file of client properties
 * that an argument names. It prints a line for each: "ok", or what was thrown.
 */
public final class Visits {
  private Visits() {}

  /** Visits with each file in turn. */
  public static void main(String[] files) throws IOException, InterruptedException {
    for (String file : files) {
      var properties = new Properties();
      properties.put("linger.ms", "0");
      properties.put("fetch.max.wait.ms", "10");
      properties.put("max.block.ms", "20000");
      try (var reader = Files.newBufferedReader(Path.of(file))) {
        properties.load(reader);
      }
      String outcome;
      try {
        outcome = visit(properties);
      } catch (KafkaException | ExecutionException thrown) {
        outcome = thrown + " / " + thrown.getCause();
      }
      System.out.println("visit: " + outcome.replace('\n', ' '));
    }
  }

  private static String visit(Properties properties)
      throws ExecutionException, InterruptedException {
    // It is longer than one TLS record.
    String value = "visit ".repeat(10_000);
    var partition = new TopicPartition("visits", 0);
    long offset;
    var encoder = new StringSerializer();
    try (var producer = new KafkaProducer<>(properties, encoder, encoder)) {
      offset = producer.send(new ProducerRecord<>("visits", 0, "", value)).get().offset();
    }
    var decoder = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(properties, decoder, decoder)) {
      consumer.assign(List.of(partition));
      consumer.seek(partition, offset);
      var records = consumer.poll(Duration.ofSeconds(20)).records(partition);
      return !records.isEmpty() && records.get(0).value().equals(value) ? "ok" : "not read back";
    }
  }
}
