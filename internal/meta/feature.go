package meta

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/meta/record"
)

// Feature names the level that decides which formats and rules the cluster uses. A release keeps to those of the
// active level, so it can be rolled back until the level is raised.
const Feature = "klamm.version"

// LevelCoordinators is the level that brings compaction, transactions and the settings of single groups.
const LevelCoordinators = 2

// TransactionVersion is the level of Kafka's feature transaction.version, which tells producers what protocol to use.
func (m *Image) TransactionVersion() int16 {
	if m.Level < LevelCoordinators {
		return 0
	}
	return 2
}

// Levels is a range of levels of Feature, with both ends.
type Levels struct {
	Min, Max int16
}

// Supported is the levels that this release can run.
func Supported() Levels { return Levels{Min: 1, Max: LevelCoordinators} }

// Contains reports whether a level is in the range.
func (l Levels) Contains(level int16) bool { return l.Min <= level && level <= l.Max }

func (l Levels) String() string { return fmt.Sprintf("%d to %d", l.Min, l.Max) }

func (l Levels) record() *record.Levels { return &record.Levels{Min: int32(l.Min), Max: int32(l.Max)} }

func levelsOf(r *record.Levels) Levels { return Levels{Min: int16(r.GetMin()), Max: int16(r.GetMax())} }
