package compat_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/ledger"
)

const diskMiB = 96

// smallDisk mounts a tmpfs in a namespace that an idle process holds, and returns the way into it from outside.
func smallDisk(t *testing.T) string {
	t.Helper()
	mount := isolated("--mount", fmt.Sprintf(`mount -t tmpfs -o size=%dm tmpfs "$DISK" && echo mounted`, diskMiB), "sleep", "1h")
	point := t.TempDir()
	mount.Env = []string{"DISK=" + point}
	holder := mount.Start(t)
	holder.AwaitOutput("mounted\n")
	return filepath.Join("/proc", strconv.Itoa(holder.ID()), "root", point)
}

// takeTheRest is another program using up the disk to its last block.
func takeTheRest(t *testing.T, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	broker.Must(t, err)
	if _, err := io.CopyN(file, rand.Reader, diskMiB<<20); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	broker.Must(t, file.Close())
}

// fill writes to a topic until it is refused, and returns the number of records acknowledged.
func fill(t *testing.T, node *broker.Node, topic string) (count int64) {
	t.Helper()
	client := broker.Client(t, node.Address, kgo.DisableIdempotentWrite(), kgo.RecordRetries(1),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for ; count <= 4*diskMiB; count++ {
		err := client.ProduceSync(broker.Context(t), &kgo.Record{Topic: topic, Value: make([]byte, 256<<10)}).FirstErr()
		if err == nil {
			continue
		}
		if !errors.Is(err, kerr.KafkaStorageError) {
			t.Fatalf("refused with %v, want the retriable KAFKA_STORAGE_ERROR", err)
		}
		return count
	}
	t.Fatal("more was acknowledged than the disk holds")
	return 0
}

func TestAFullDiskRefusesWritesWhileReadsDeletesAndRestartsGoOn(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*broker.Process){"stop": (*broker.Process).Stop, "kill": (*broker.Process).Kill} {
		t.Run(name, func(t *testing.T) {
			disk := smallDisk(t)
			node := broker.New(t, "log.segment.bytes=1048576")
			node.Dir = filepath.Join(disk, "data")
			node.Start()
			broker.Klamm(t, node.Address, "topic", "create", "kept", "bulk", "spare").Run(t)
			kept := ledger.New(t, node.Address, "kept", 1)
			kept.Write(1000)
			bulk := fill(t, node, "bulk")
			kept.Verify()

			other := filepath.Join(disk, "other")
			takeTheRest(t, other)
			end(node.Process)
			takeTheRest(t, other)
			node.Start()
			kept.Verify()
			bulk += fill(t, node, "bulk")
			if read := kcat(node, "-C -t bulk -e -f %o,").Run(t); strings.Count(read, ",") != int(bulk) {
				t.Errorf("%d records were acknowledged, and the offsets read are %s", bulk, read)
			}

			takeTheRest(t, other)
			broker.Klamm(t, node.Address, "topic", "delete", "spare").Run(t)
			var before kadm.Offsets
			before.Add(kadm.Offset{Topic: "bulk", At: bulk})
			deleted, err := broker.Admin(t, node.Address).DeleteRecords(broker.Context(t), before)
			broker.Must(t, errors.Join(err, deleted.Error()))

			kept.Write(5000)
			node.Stop()
			node.Start()
			kept.Verify()
		})
	}
}
