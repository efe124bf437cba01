package io.klamm.pipelines;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a script on a Flink cluster within this JVM, for as long as its query does. */
public final class RunSql {
  private RunSql() {}

  /** Takes the script's file, whose statements are a blank line apart, and key=value settings. */
  public static void main(String[] args) throws Exception {
    TableEnvironment tables =
        TableEnvironment.create(
            Configuration.fromMap(
                Arrays.stream(args, 1, args.length)
                    .map(setting -> setting.split("=", 2))
                    .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]))));
    for (String statement : Files.readString(Path.of(args[0])).split("\n\n")) {
      tables.executeSql(statement).await();
    }
  }
}
