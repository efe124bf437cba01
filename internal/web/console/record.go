package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"mime"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/survey"
)

type recordView struct {
	Topic         string
	Partition     int32
	Offset, Time  int64
	Key, Value    payload
	Headers       []headerView
	HiddenHeaders int
	// ProducerID is negative unless the record is of a transaction.
	ProducerID int64
}

type headerView struct {
	Name  string
	Value payload
}

func viewRecord(r *kgo.Record, format string, limit int) recordView {
	view := recordView{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp.UnixMilli(), ProducerID: -1,
		Key: showPayload(r.Key, format, limit/4), Value: showPayload(r.Value, format, limit),
		HiddenHeaders: max(len(r.Headers)-maxShownHeaders, 0),
	}
	if r.Attrs.IsTransactional() {
		view.ProducerID = r.ProducerID
	}
	for _, header := range r.Headers[:len(r.Headers)-view.HiddenHeaders] {
		each := max(limit/4/len(r.Headers), previewBytes/2)
		view.Headers = append(view.Headers, headerView{readable([]byte(header.Key), each), showPayload(header.Value, asItFits, each)})
	}
	return view
}

// readRecord returns the one that the URL names, even if it was aborted.
func readRecord(v *visit) (*kgo.Record, error) {
	topic, err := survey.OneTopic(v.ctx, v.here, v.query.Get("name"))
	index, badIndex := parseNumber("The partition", v.query.Get("partition"), 0, int64(len(topic.Partitions)-1))
	offset, badOffset := parseNumber("The offset", v.query.Get("offset"), 0, math.MaxInt64)
	if err = cmp.Or(err, badIndex, badOffset); err != nil {
		return nil, err
	}
	r := reader{scan: newScan(v, topic), rest: &stretch{partition: int32(index), leader: topic.Partitions[index].Leader}}
	var records []*kgo.Record
	err = r.turns.await(v.ctx, func() (err error) {
		records, _, err = r.fetch(v.ctx, offset, offset+1)
		return err
	})
	if errors.Is(err, kerr.OffsetOutOfRange) || err == nil && len(records) == 0 {
		err = refusef(http.StatusNotFound, "The partition has no record at offset %d.", offset)
	}
	if err != nil {
		return nil, err
	}
	return records[0], nil
}

func showRecord(v *visit) (*page, error) {
	record, err := readRecord(v)
	if err != nil {
		return nil, err
	}
	format := cmp.Or(v.query.Get("format"), asItFits)
	view := struct {
		Record  recordView
		Formats []anchor
	}{Record: viewRecord(record, format, wholeBytes)}
	for _, name := range []string{"Auto", "JSON", "Text", "Hex"} {
		lower := strings.ToLower(name)
		view.Formats = append(view.Formats, anchor{Text: name, URL: v.linkWith("format", lower), IsCurrent: format == lower})
	}
	return &page{
		template: "record", Title: fmt.Sprintf("Offset %d of partition %d", record.Offset, record.Partition), Data: view,
		Parent: anchor{Text: record.Topic, URL: link("topic/records", "name", record.Topic)}, section: topicsPage.URL,
	}, nil
}

func downloadRecord(w http.ResponseWriter, v *visit) error {
	record, err := readRecord(v)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%d-%d.bin", record.Topic, record.Partition, record.Offset)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	value := bytes.Clone(record.Value) // so that a slow download does not hold the batch
	_, _ = w.Write(value)              // it fails only if the browser has gone
	return nil
}
