package io.klamm.clients;

/** Puts whichever Java client is on the class path through its calls. */
public final class Checks {
  private Checks() {}

  /** Takes the brokers' addresses and the names of parts. It fails at the first wrong result. */
  public static void main(String[] args) throws Exception {
    var rig = new Rig(args[0]);
    for (int i = 1; i < args.length; i++) {
      switch (args[i]) {
        case "records" -> RecordChecks.run(rig);
        case "transactions" -> TransactionChecks.run(rig);
        case "eager" -> GroupChecks.run(rig, args[i], assignor("RangeAssignor"));
        case "cooperative" -> GroupChecks.run(rig, args[i], assignor("CooperativeStickyAssignor"));
        case "consumer" -> GroupChecks.run(rig, args[i], "group.protocol=consumer");
        case "admin" -> AdminChecks.run(rig);
        default -> throw new IllegalArgumentException("there is no part named " + args[i]);
      }
      System.out.println("passed " + args[i]);
    }
    rig.admin.close();
  }

  private static String[] assignor(String name) {
    return new String[] {
      "partition.assignment.strategy=org.apache.kafka.clients.consumer." + name,
      "heartbeat.interval.ms=200"
    };
  }
}
