// Package record is the stored form of cluster metadata.
package record

// Protobuf registers the file by its path, for the whole program, so that must be one that no embedding program has.
//go:generate protoc --proto_path=klamm/meta=. --go_out=. --go_opt=module=github.com/klamm-io/klamm/internal/meta/record klamm/meta/record.proto

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// Version is the format of the batches that this release writes, and the latest that it reads.
const Version = 1

// Encode returns the records as one batch. Equal records give equal bytes.
func Encode(records []*Record) ([]byte, error) {
	batch := NewEncoder()
	batch.Add(records...)
	return batch.Bytes()
}

// An Encoder makes a batch piece by piece, since records take ten times the memory of their bytes.
type Encoder struct {
	bytes []byte
	err   error
}

// NewEncoder begins a batch.
func NewEncoder() *Encoder {
	e := &Encoder{}
	e.merge(&Batch{Version: Version})
	return e
}

// Add appends records, and does not keep them.
func (e *Encoder) Add(records ...*Record) { e.merge(&Batch{Records: records}) }

// Bytes returns the batch.
func (e *Encoder) Bytes() ([]byte, error) { return e.bytes, e.err }

// merge relies on protobuf reading two messages in a row as one with the fields of both.
func (e *Encoder) merge(part *Batch) {
	if e.err == nil {
		e.bytes, e.err = proto.MarshalOptions{Deterministic: true}.MarshalAppend(e.bytes, part)
	}
}

// Decode reads what Encode wrote.
func Decode(data []byte) ([]*Record, error) {
	var batch Batch
	if err := proto.Unmarshal(data, &batch); err != nil {
		return nil, fmt.Errorf("not a batch of metadata records: %w", err)
	}
	switch {
	case batch.Version == 0:
		return nil, errors.New("a batch of metadata records has no version")
	case batch.Version > Version:
		return nil, fmt.Errorf("metadata format version %d is from a later release; this one reads up to %d",
			batch.Version, Version)
	}
	return batch.Records, nil
}
