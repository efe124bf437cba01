package peer

import (
	"encoding/json"

	"github.com/klamm-io/klamm/internal/meta"
)

type carriedResult struct {
	Topic *meta.Topic `json:",omitempty"`
	Err   *failure    `json:",omitempty"`
	ACLs  []meta.ACL  `json:",omitempty"`
	Token *meta.Token `json:",omitempty"`
}

// MarshalJSON carries the error as its Kafka code and message.
func (r Result) MarshalJSON() ([]byte, error) {
	return json.Marshal(carriedResult{r.Topic, failureOf(r.Err), r.ACLs, r.Token})
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Result) UnmarshalJSON(data []byte) error {
	var carried carriedResult
	err := json.Unmarshal(data, &carried)
	*r = Result{carried.Topic, carried.Err.err(), carried.ACLs, carried.Token}
	return err
}

type carriedUpdate struct {
	Entries []Entry `json:",omitempty"`
	Image   *Entry  `json:",omitempty"`
}

// MarshalJSON carries an image as the one entry that builds it.
func (u Update) MarshalJSON() ([]byte, error) {
	carried := carriedUpdate{Entries: u.Entries}
	if u.Image != nil {
		snapshot, err := u.Image.Snapshot()
		if err != nil {
			return nil, err
		}
		carried.Image = &Entry{Index: u.Image.Index, Batch: snapshot}
	}
	return json.Marshal(carried)
}

// UnmarshalJSON implements json.Unmarshaler.
func (u *Update) UnmarshalJSON(data []byte) error {
	var carried carriedUpdate
	if err := json.Unmarshal(data, &carried); err != nil {
		return err
	}
	*u = Update{Entries: carried.Entries}
	if carried.Image != nil {
		builder := meta.NewBuilder(&meta.Image{})
		if err := builder.Apply(carried.Image.Index, carried.Image.Batch); err != nil {
			return err
		}
		u.Image = builder.Image()
	}
	return nil
}

// Delta returns what the update does to the image that it was asked for.
func (u Update) Delta(image *meta.Image) (*meta.Delta, error) {
	if u.Image != nil {
		return meta.Diff(image, u.Image), nil
	}
	builder := meta.NewBuilder(image)
	for _, entry := range u.Entries {
		if err := builder.Apply(entry.Index, entry.Batch); err != nil {
			return nil, err
		}
	}
	return builder.Delta(), nil
}
