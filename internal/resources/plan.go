package resources

import (
	"context"
	"fmt"

	"github.com/klamm-io/klamm/internal/phrase"
)

// The actions of a Change.
const (
	Add    = "add"
	Alter  = "change"
	Remove = "remove"
)

// A Change is one line of a diff. It never holds a password.
type Change struct {
	Action string `json:"action"`
	// Field is partitions, replicas, password, acl, or a key after "config." or "quota.".
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (c Change) String() string {
	field, from, to := phrase.Printable(c.Field, ""), phrase.Printable(c.From, ""), phrase.Printable(c.To, "")
	sign := map[string]string{Add: "+", Alter: "~", Remove: "-"}[c.Action]
	switch {
	case from+to == "":
		return sign + " " + field
	case c.Action == Alter:
		return fmt.Sprintf("~ %s: %s -> %s", field, from, to)
	}
	return fmt.Sprintf("%s %s: %s", sign, field, from+to)
}

// A Plan is what one resource needs. The cluster has validated it, and nothing has been changed yet.
type Plan struct {
	// Exists says whether the cluster had the topic, or anything of the user.
	Exists  bool
	Changes []Change
	// TopicID is Kafka's spelling of it. A new topic has one after Apply.
	TopicID string
	// SetsPassword says whether Apply gives the user the password that was offered.
	SetsPassword bool
	// PasswordDeleted says that the user has none, although one was set. Apply leaves it so.
	PasswordDeleted bool

	steps []step
}

// A step makes a change, or only has the cluster validate it.
type step func(ctx context.Context, validateOnly bool) error

// IsEmpty reports whether the cluster matches already.
func (p *Plan) IsEmpty() bool { return len(p.steps) == 0 }

// Apply makes the changes. After an error some may have been made, and a new plan has the rest.
func (p *Plan) Apply(ctx context.Context) error { return p.run(ctx, false) }

func (p *Plan) run(ctx context.Context, validateOnly bool) error {
	for _, step := range p.steps {
		if err := step(ctx, validateOnly); err != nil {
			return err
		}
	}
	return nil
}
