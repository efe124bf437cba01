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
	return proto.MarshalOptions{Deterministic: true}.Marshal(&Batch{Version: Version, Records: records})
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
