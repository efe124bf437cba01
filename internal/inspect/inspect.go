// Package inspect is how a client asks one broker about its own process. The question and the answer are a tagged
// field of DescribeCluster, so they pass the same logins and proxies as any request, and other brokers ignore them.
package inspect

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// tag is far above those of Kafka. A request holds a Part in it, and a reply that part in gzip.
	tag = 0x4b00
	// maxPartBytes is above the metrics of the largest node.
	maxPartBytes = 1 << 30
	// CPUTime is how long the profile of CPU takes.
	CPUTime = 3 * time.Second
)

// A Part is one thing that a broker can tell.
type Part string

// The parts. Open is the JSON of a Census, Damage that of a list of Damaged, and Heap and CPU are in the format of pprof.
const (
	Open       Part = "connections"
	Damage     Part = "damage"
	Metrics    Part = "metrics"
	Log        Part = "log"
	Build      Part = "build"
	Goroutines Part = "goroutines"
	Heap       Part = "heap"
	CPU        Part = "cpu"
)

// ErrUnanswered is the error of a broker that knows nothing of these questions.
var ErrUnanswered = errors.New("it cannot tell; it is not Klamm, or of an earlier release")

// Census is the connections of a broker's clients, at one moment.
type Census struct {
	Taken       time.Time    `json:"taken"`
	Connections []Connection `json:"connections"`
}

// Connection has counts since it was opened.
type Connection struct {
	Address         string    `json:"address"`
	Opened          time.Time `json:"opened"`
	Listener        string    `json:"listener"`
	Principal       string    `json:"principal"`
	Mechanism       string    `json:"mechanism"`
	ClientID        string    `json:"client_id"`
	Software        string    `json:"software"`
	SoftwareVersion string    `json:"software_version"`
	LastRequest     string    `json:"last_request"`
	Requests        int64     `json:"requests"`
	BytesIn         int64     `json:"bytes_in"`
	BytesOut        int64     `json:"bytes_out"`
}

// Damaged is a replica that has found damage in its files, and has yet to be repaired.
type Damaged struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Found names the first places that are damaged.
	Found string `json:"found"`
	// Obstacle is what keeps the replica from being copied again, if anything does.
	Obstacle Obstacle `json:"obstacle"`
}

// An Obstacle is why a damaged replica stays as it is.
type Obstacle string

// The obstacles.
const (
	OnlyReplica Obstacle = "only-replica"
	Needed      Obstacle = "needed"
	NoRoom      Obstacle = "no-room"
)

// Asked returns the part that a request wants, if any.
func Asked(request *kmsg.DescribeClusterRequest) (Part, bool) {
	value := tagged(&request.UnknownTags)
	return Part(value), len(value) > 0
}

// Answer adds to a reply what a function writes.
func Answer(response *kmsg.DescribeClusterResponse, write func(io.Writer) error) error {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // only a wrong level fails
	if err := errors.Join(write(packer), packer.Close()); err != nil {
		return err
	}
	response.UnknownTags.Set(tag, packed.Bytes())
	return nil
}

// Ask gets a part from a broker.
func Ask(ctx context.Context, broker kmsg.Requestor, part Part) ([]byte, error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.UnknownTags.Set(tag, []byte(part))
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	packed := tagged(&response.UnknownTags)
	switch err := kerr.ErrorForCode(response.ErrorCode); {
	case err != nil && response.ErrorMessage != nil:
		return nil, fmt.Errorf("%q (%w)", strings.TrimSuffix(*response.ErrorMessage, "."), err)
	case err != nil:
		return nil, err
	case packed == nil:
		return nil, ErrUnanswered
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(unpacker, maxPartBytes+1))
	if len(content) > maxPartBytes {
		return nil, fmt.Errorf("its answer is over %d bytes", maxPartBytes)
	}
	return content, err
}

// Connections asks for the part Open.
func Connections(ctx context.Context, broker kmsg.Requestor) (census Census, err error) {
	content, err := Ask(ctx, broker, Open)
	if err == nil {
		err = json.Unmarshal(content, &census)
	}
	return census, err
}

// DamagedReplicas asks for the part Damage.
func DamagedReplicas(ctx context.Context, broker kmsg.Requestor) (replicas []Damaged, err error) {
	content, err := Ask(ctx, broker, Damage)
	if err == nil {
		err = json.Unmarshal(content, &replicas)
	}
	return replicas, err
}

func tagged(tags *kmsg.Tags) (value []byte) {
	tags.Each(func(key uint32, each []byte) {
		if key == tag {
			value = each
		}
	})
	return value
}
