package io.klamm.compat;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools one after another, which saves starting a JVM for each. A line of input is a
 * main class and its arguments, between tabs. What the tool prints to either stream is followed by
 * a NUL, its exit code and another NUL.
 */
public final class Tools {
  private Tools() {}

  /** Serves standard input until it ends. */
  public static void main(String[] args) throws IOException, ReflectiveOperationException {
    final PrintStream answers = System.out;
    var printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
    System.setErr(System.out);
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      printed.reset();
      answers.print(run(line.split("\t"), printed));
      answers.flush();
    }
  }

  private static String run(String[] words, ByteArrayOutputStream printed)
      throws ReflectiveOperationException {
    // The first end counts: some tools catch the error that unwinds them, print it and exit again.
    var answer = new CompletableFuture<String>();
    Exit.Procedure end = (code, message) ->
        answer.complete(printed.toString(StandardCharsets.UTF_8) + "\0" + code + "\0");
    Exit.setExitProcedure((code, message) -> {
      end.execute(code, message);
      throw new Error("the tool has exited");
    });
    try {
      Object args = Arrays.copyOfRange(words, 1, words.length);
      Class.forName(words[0]).getMethod("main", String[].class).invoke(null, args);
      end.execute(0, null);
    } catch (InvocationTargetException thrown) {
      thrown.getCause().printStackTrace();
      end.execute(1, null);
    }
    return answer.join();
  }
}
