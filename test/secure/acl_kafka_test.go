package secure_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/auth/acl/acltest"
	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

var record = flag.Bool("record", false, "write what Kafka answers to the script of rights")

// Klamm is held to the same answers by a test in apis/internal/access.
func TestKafkaStillGivesTheRecordedAnswers(t *testing.T) {
	address, controller := broker.FreeAddress(t), broker.FreeAddress(t)
	settings := append(acltest.Settings(address, controller), "controller.quorum.voters=1@"+controller, "log.dirs="+t.TempDir(),
		"log.cleaner.enable=false")
	file := broker.File(t, "server.properties", strings.Join(settings, "\n")+"\n")
	jvm.Java(t, "kafka.tools.StorageTool", "format", "--cluster-id", "c2NyaXB0LW9mLXJpZ2h0cw", "--config", file).Run(t)
	kafka := jvm.Java(t, "kafka.Kafka", file)
	kafka.Args = slices.Insert(kafka.Args, slices.Index(kafka.Args, "-cp"), "-Dlog4j2.level=INFO", "-Xmx512m")
	kafka.Start(t).AwaitOutput("Kafka Server started")

	answers := acltest.Run(t, address, controller)
	if *record {
		broker.Must(t, os.WriteFile("../../internal/auth/acl/acltest/kafka.txt", []byte(answers), 0o644))
		return
	}
	acltest.Check(t, answers)
}
