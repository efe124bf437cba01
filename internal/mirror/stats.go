package mirror

// Stats is what a broker has done for one mirror.
type Stats struct {
	Mirror              string
	CopiedBytes, Errors int64
	// Failing counts the partitions that are led here and cannot be copied, and the steward's problems.
	Failing int
	Lags    []Lag
}

// Lag is how many offsets of a partition were not yet committed here when the source last answered.
type Lag struct {
	Topic     string
	Partition int32
	Offsets   int64
}

// Stats waits for nothing.
func (s *Service) Stats() (all []Stats) {
	for _, one := range s.current() {
		stats := Stats{Mirror: one.name, CopiedBytes: one.copied.Load(), Errors: one.errors.Load()}
		if found := one.latest.Load(); found != nil && !one.mirror.Stopped {
			stats.Failing = len(found.problems)
		}
		for _, f := range one.renewFlows() {
			p := f.progress(f.replica)
			if p.Problem != "" && !one.mirror.Stopped {
				stats.Failing++
			}
			if p.SourceEnd != Unknown {
				stats.Lags = append(stats.Lags, Lag{f.topic, f.partition, lag(p, p.SourceEnd)})
			}
		}
		all = append(all, stats)
	}
	return all
}
