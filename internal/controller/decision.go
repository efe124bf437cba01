package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// maxDecisionBytes bounds the records of one request.
const maxDecisionBytes = 8 << 20

// A decision turns one request into records, without I/O. It replays them as it goes, so each item of the request
// is judged against the items before it.
type decision struct {
	settings *config.Settings
	newID    func() uuid.UUID
	builder  *meta.Builder

	records []*record.Record
	bytes   int
	// broken is set when a record does not replay. That is a bug, and the records must not reach the log.
	broken error
}

func (d *decision) image() *meta.Image { return d.builder.View() }

// emit adds all of the records or none.
func (d *decision) emit(records ...*record.Record) error {
	bytes := d.bytes + proto.Size(&record.Batch{Records: records})
	if bytes > maxDecisionBytes {
		return wire.Errorf(kerr.PolicyViolation,
			"One request may change %d bytes of metadata; send the rest in another.", maxDecisionBytes)
	}
	if err := d.builder.Replay(records...); err != nil {
		d.broken = err
		return err
	}
	d.records, d.bytes = append(d.records, records...), bytes
	return nil
}

// topic finds a topic that a request names.
func (d *decision) topic(name string) (*meta.Topic, error) {
	if topic := d.image().Topic(name); topic != nil {
		return topic, nil
	}
	return nil, wire.Errorf(kerr.UnknownTopicOrPartition, "Topic %q does not exist.", name)
}
