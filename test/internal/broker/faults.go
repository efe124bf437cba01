package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Isolated runs a command as root of new namespaces, after a shell command that sets them up.
func Isolated(namespace, setup string, command ...string) Command {
	return Command{Args: slices.Concat(
		[]string{"unshare", "--map-root-user", namespace, "sh", "-c", setup + ` && exec "$@"`, "sh"}, command)}
}

// SmallDiskMiB is the size of a SmallDisk.
const SmallDiskMiB = 96

// SmallDisk mounts a tmpfs in a namespace that an idle process holds, and returns the way into it from outside.
func SmallDisk(t testing.TB) string {
	t.Helper()
	mount := Isolated("--mount", fmt.Sprintf(`mount -t tmpfs -o size=%dm tmpfs "$DISK" && echo mounted`, SmallDiskMiB), "sleep", "1h")
	point := t.TempDir()
	mount.Env = []string{"DISK=" + point}
	holder := mount.Start(t)
	holder.AwaitOutput("mounted\n")
	return filepath.Join("/proc", strconv.Itoa(holder.ID()), "root", point)
}

// TakeTheRest is another program using up the disk to its last block.
func TakeTheRest(t testing.TB, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(t, err)
	if _, err := io.CopyN(file, rand.Reader, SmallDiskMiB<<20); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	Must(t, file.Close())
}

// Hang writes an hour-old record in a transaction that no coordinator knows, as only an old client can, and only while
// verification is off.
func Hang(t testing.TB, node *Node, topic string, producerID int64) {
	t.Helper()
	record := kmsg.Record{Value: []byte("hanging")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	written := time.Now().Add(-time.Hour).UnixMilli()
	batch := Seal(kmsg.RecordBatch{Magic: 2, Attributes: 0x10, FirstTimestamp: written, MaxTimestamp: written,
		ProducerID: producerID, NumRecords: 1, Records: record.AppendTo(nil)})

	request := kmsg.ProduceRequest{TransactionID: new("forgotten"), Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
	client := Client(t, node.Address, kgo.MaxVersions(kversion.V3_5_0()))
	response, err := request.RequestWith(Context(t), client)
	Must(t, err)
	Must(t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}
