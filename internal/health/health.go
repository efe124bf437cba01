// Package health finds what is wrong with a cluster, and what to do about it. It asks as an ordinary client, and
// changes nothing.
package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/phrase"
	"github.com/klamm-io/klamm/internal/survey"
)

const (
	// DefaultMaxLag is the usual value of Options.MaxLag.
	DefaultMaxLag = 5 * time.Minute
	// maxOfAKind and maxNames keep the report on a large cluster readable. The rest are counted.
	maxOfAKind, maxNames = 10, 5
	// answerWait is how long one broker gets for one answer.
	answerWait = 5 * time.Second
)

// A Severity says how soon somebody should act.
type Severity string

// The severities.
const (
	OK       Severity = "ok"       // only as the status of a report without findings
	Notice   Severity = "notice"   // nothing is known to be wrong
	Warning  Severity = "warning"  // clients are served, but late or with less to spare
	Critical Severity = "critical" // some reads, writes or changes fail
)

func (s Severity) rank() int { return slices.Index([]Severity{OK, Notice, Warning, Critical}, s) }

// A Finding is one thing that is wrong. Cause and Remedy are sentences of plain text, and Kind is for programs.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     string   `json:"kind"`
	Cause    string   `json:"cause"`
	Remedy   string   `json:"remedy"`
}

// A Report has the worst findings first, and their severity as its status. It counts what the client may see.
type Report struct {
	Status     Severity  `json:"status"`
	Brokers    int       `json:"brokers"`
	Topics     int       `json:"topics"`
	Partitions int       `json:"partitions"`
	Findings   []Finding `json:"findings"`
}

// Healthy reports whether there are notices at most.
func (r *Report) Healthy() bool { return r.Status.rank() <= Notice.rank() }

// Options tune a check.
type Options struct {
	// MaxLag is how long a record may wait for a group, or behind a transaction. Zero is DefaultMaxLag.
	MaxLag time.Duration
}

// A checkup is what all checks start from. They only read it.
type checkup struct {
	client *kgo.Client
	maxLag time.Duration

	brokers []kmsg.DescribeClusterResponseBroker // by id, the fenced too
	running []int32                              // those that are unfenced and answer
	topics  []kmsg.MetadataResponseTopic         // by name, as the witness has them

	noQuorum bool
}

// Check fails only if no broker describes the cluster. Any other question that gets no answer before ctx ends becomes
// a finding.
func Check(ctx context.Context, client *kgo.Client, options Options) (*Report, error) {
	c := &checkup{client: client, maxLag: cmp.Or(options.MaxLag, DefaultMaxLag)}
	if err := c.findBrokers(ctx); err != nil {
		return nil, err
	}
	// This runs alone: without a quorum it holds up the witness's connection. With one, it brings the witness up to date.
	ofQuorum, err := c.checkQuorum(ctx)
	if err != nil {
		ofQuorum = []Finding{unchecked("The quorum", "Describe on the cluster", err)}
	}
	if err := c.findTopics(ctx); err != nil {
		return nil, err
	}
	// Causes come before their effects.
	checks := []struct {
		subject, right string
		run            func(context.Context) ([]Finding, error)
	}{
		{"The disks", "Describe and DescribeConfigs on the cluster", c.checkDisks},
		{"The replicas' files", "Describe on the cluster", c.checkDamage},
		{"The object store", "DescribeConfigs on the cluster", c.checkTier},
		{"The partitions", "DescribeConfigs on their topics", c.checkPartitions},
		{"Transactions", "Read on all topics and Describe on all transactional ids", c.checkTransactions},
		{"Groups", "Describe on them", c.checkGroups},
	}
	found := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			var err error
			if found[i], err = check.run(ctx); err != nil {
				found[i] = append(found[i], unchecked(check.subject, check.right, err))
			}
		})
	}
	running.Wait()
	// This runs alone too, since a source that is silent holds up the witness's connection.
	ofMirrors := c.checkMirrors(ctx)
	return c.report(slices.Concat(c.brokersDown(), ofQuorum, slices.Concat(found...), ofMirrors)), nil
}

func (c *checkup) report(findings []Finding) *Report {
	slices.SortStableFunc(findings, func(a, b Finding) int { return b.Severity.rank() - a.Severity.rank() })
	report := &Report{Status: OK, Brokers: len(c.brokers), Topics: len(c.topics), Findings: abridged(findings)}
	for _, topic := range c.topics {
		report.Partitions += len(topic.Partitions)
	}
	if len(findings) > 0 {
		report.Status = findings[0].Severity
	}
	return report
}

// abridged puts one finding in place of those past maxOfAKind.
func abridged(findings []Finding) []Finding {
	totals, seen, kept := map[string]int{}, map[string]int{}, []Finding{}
	for _, f := range findings {
		totals[f.Kind]++
	}
	for _, f := range findings {
		switch seen[f.Kind]++; {
		case seen[f.Kind] <= maxOfAKind || totals[f.Kind] == maxOfAKind+1:
			kept = append(kept, f)
		case seen[f.Kind] == maxOfAKind+1:
			f.Cause = fmt.Sprintf("There are %d more findings of the kind %s.", totals[f.Kind]-maxOfAKind, f.Kind)
			f.Remedy = "Deal with those above, and check again."
			kept = append(kept, f)
		}
	}
	return kept
}

func unchecked(subject, right string, err error) Finding {
	if survey.IsDenial(err) {
		return Finding{Notice, "unchecked", subject + " could not be checked in full, for lack of rights.",
			"Log in as a user who has " + right + "."}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer came in time")
	}
	return Finding{Warning, "unchecked",
		fmt.Sprintf("%s could not be checked in full: %s.", subject, phrase.Printable(err.Error(), "")),
		"Deal with the other findings, and check again."}
}

// some is, for example, "a, b, c, d, e and 7 more".
func some(names []string) string {
	text := strings.Join(names[:min(len(names), maxNames)], ", ")
	if len(names) > maxNames {
		text += fmt.Sprintf(" and %d more", len(names)-maxNames)
	}
	return text
}

// argument is a name within a suggested command. One that a shell or a flag parser would act on gives way to a
// placeholder, since people paste these commands.
func argument(name, placeholder string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || name[0] == '-' || strings.Trim(name, plain) != "" {
		return placeholder
	}
	return name
}
