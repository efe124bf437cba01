package controller

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

func (d *decision) registerController(id int32, levels meta.Levels) {
	if known, registered := d.image().Controller(id); !registered || known != levels {
		d.write(meta.SetController(id, levels))
	}
}

func (d *decision) unregisterController(id int32, voters []int32) error {
	if slices.Contains(voters, id) {
		return wire.Errorf(kerr.InvalidRequest, "Controller %d is a voter; remove it from the quorum first.", id)
	}
	if _, registered := d.image().Controller(id); !registered {
		return wire.Errorf(kerr.ControllerIDNotRegistered, "Controller %d is not registered.", id)
	}
	d.account.note("Unregistered a controller", "controller", id)
	return d.emit(meta.RemoveController(id))
}

func (d *decision) updateFeatures(updates []peer.FeatureUpdate, voters []int32) error {
	level := d.image().Level
	for _, update := range updates {
		if err := d.checkUpdate(update, voters); err != nil {
			return err
		}
		level = max(level, update.Level)
	}
	if level == d.image().Level {
		return nil
	}
	d.account.note("Raised the feature level", "feature", meta.Feature, "level", level)
	return d.emit(meta.RaiseLevel(level))
}

func (d *decision) checkUpdate(update peer.FeatureUpdate, voters []int32) error {
	refuse := func(format string, args ...any) error {
		return wire.Errorf(kerr.InvalidUpdateVersion, "Cannot set %q to %d: "+format,
			append([]any{update.Name, update.Level}, args...)...)
	}
	switch image := d.image(); {
	case update.Name != meta.Feature:
		return refuse("the only feature that can be changed is %s.", meta.Feature)
	case update.Level < image.Level:
		return refuse("it is at %d, and is never lowered.", image.Level)
	case update.Level == image.Level:
		return nil
	}
	if obstacle := whoCannotRun(d.image(), update.Level, voters); obstacle != "" {
		return refuse("%s.", obstacle)
	}
	return nil
}

// whoCannotRun describes a node that stands in the way of a level, or returns "". It counts fenced brokers too, since
// one that cannot run the level could never come back.
func whoCannotRun(image *meta.Image, level int16, voters []int32) string {
	for _, id := range slices.Concat(image.Controllers(), voters) {
		if levels, registered := image.Controller(id); !registered {
			return fmt.Sprintf("controller %d has not yet said which levels it runs", id)
		} else if !levels.Contains(level) {
			return fmt.Sprintf("controller %d runs %v", id, levels)
		}
	}
	for _, broker := range image.Brokers() {
		if !broker.Levels.Contains(level) {
			return fmt.Sprintf("broker %d runs %v", broker.ID, broker.Levels)
		}
	}
	return ""
}
