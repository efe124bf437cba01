package io.klamm.compat;

import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * A Kafka Streams application. It joins "orders" (order: customer) with "payments" (order: amount)
 * whose times are at most a second apart into "paid" (order: customer and amount), and writes each
 * customer's sum so far to "totals".
 */
public final class Totals {
  private Totals() {}

  /** Runs with the settings in a properties file until it is killed, and prints what it does. */
  public static void main(String[] args) throws IOException {
    var settings = new Properties();
    try (Reader file = Files.newBufferedReader(Path.of(args[0]))) {
      settings.load(file);
    }
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    // With no cache, each step of a sum is written.
    settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);

    var streams = new KafkaStreams(topology(), settings);
    streams.setStateListener((now, before) -> System.out.println("state " + now));
    streams.setGlobalStateRestoreListener(new RestorePrinter());
    streams.setUncaughtExceptionHandler(failure -> {
      System.out.println("fatal " + failure);
      return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
    });
    streams.start();
  }

  private static Topology topology() {
    var builder = new StreamsBuilder();
    KStream<String, String> orders = builder.stream("orders");
    KStream<String, String> payments = builder.stream("payments");
    KStream<String, String> paid = orders.join(payments,
        (customer, amount) -> customer + " " + amount,
        // The grace outlasts any test, so the result does not depend on the order of arrival.
        JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(1), Duration.ofHours(1)));
    paid.to("paid");
    paid.groupBy((order, payment) -> payment.split(" ")[0])
        .aggregate(() -> "0", Totals::add, Materialized.as("sums"))
        .toStream()
        .to("totals");
    return builder.build();
  }

  private static String add(String customer, String payment, String sum) {
    return Long.toString(Long.parseLong(sum) + Long.parseLong(payment.split(" ")[1]));
  }

  private static final class RestorePrinter implements StateRestoreListener {
    @Override
    public void onRestoreStart(TopicPartition changelog, String store, long from, long to) {}

    @Override
    public void onBatchRestored(TopicPartition changelog, String store, long to, long records) {}

    @Override
    public void onRestoreEnd(TopicPartition changelog, String store, long records) {
      if (records > 0) {
        System.out.println("restored " + store + " from " + records + " records of " + changelog);
      }
    }
  }
}
