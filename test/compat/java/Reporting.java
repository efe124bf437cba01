package io.klamm.compat;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * A producer and a consumer, which push their metrics as any do. It prints the producer's instance
 * id. Then each line of input is a number of records to write to "orders" and read back.
 */
public final class Reporting {
  private Reporting() {}

  /** Works with the broker that the argument names, until a line says 0. */
  public static void main(String[] args)
      throws ExecutionException, InterruptedException, IOException {
    Map<String, Object> writing = Map.of("bootstrap.servers", args[0], "client.id", "writer");
    Map<String, Object> reading = Map.of("bootstrap.servers", args[0], "client.id", "reader",
        "group.id", "readers", "auto.offset.reset", "earliest", "fetch.max.wait.ms", "50");
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var encoder = new StringSerializer();
    var decoder = new StringDeserializer();
    try (var producer = new KafkaProducer<>(writing, encoder, encoder);
        var consumer = new KafkaConsumer<>(reading, decoder, decoder)) {
      System.out.println(producer.clientInstanceId(Duration.ofMinutes(1)));
      consumer.subscribe(List.of("orders"));
      while (true) {
        consumer.poll(Duration.ofMillis(50));
        if (input.ready()) {
          int count = Integer.parseInt(input.readLine());
          if (count == 0) {
            return;
          }
          for (int i = 0; i < count; i++) {
            producer.send(new ProducerRecord<>("orders", "order")).get();
          }
        }
      }
    }
  }
}
