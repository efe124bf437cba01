package console

import (
	"cmp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/health"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/survey"
)

type overview struct {
	Brokers, Fenced, Topics int
	partitionCounts
	// Charts is nil for a visitor who may not describe the cluster.
	Charts []chart
}

type partitionCounts struct{ Partitions, UnderReplicated, Offline int }

func (c *partitionCounts) add(topic survey.Topic) {
	for _, p := range topic.Partitions {
		switch c.Partitions++; {
		case p.Leader == survey.NoLeader:
			c.Offline++
		case len(p.ISR) < len(p.Replicas):
			c.UnderReplicated++
		}
	}
}

// State is that of the worst partition.
func (c partitionCounts) State() string {
	switch {
	case c.Offline > 0:
		return "offline"
	case c.UnderReplicated > 0:
		return "under-replicated"
	}
	return "in sync"
}

func showOverview(v *visit) (*page, error) {
	cluster, clusterErr := survey.DescribeCluster(v.ctx, v.here)
	topics, err := survey.AllTopics(v.ctx, v.here)
	if err = cmp.Or(clusterErr, err); err != nil {
		return nil, err
	}
	view := overview{Brokers: len(cluster.Brokers), Topics: len(topics)}
	for _, broker := range cluster.Brokers {
		if broker.IsFenced {
			view.Fenced++
		}
	}
	for _, topic := range topics {
		view.add(topic)
	}
	if v.mayDescribeCluster() {
		view.Charts = loadCharts(v, "")
	}
	return &page{template: "overview", Title: "Overview", Subtitle: "Cluster " + cluster.ClusterID, Data: view}, nil
}

func showHealth(v *visit) (*page, error) {
	report, err := health.Check(v.ctx, v.client, health.Options{})
	return &page{template: "health", Title: "Health", Subtitle: "What is wrong, and what to do about it", Data: report}, err
}

// showLoad is the one page that no Kafka request lies behind. It needs what /metrics does.
func showLoad(v *visit) (*page, error) {
	if !v.pass.Allows(v.ctx, auth.Request{API: v.request.Pattern, ClientID: clientID}, describeCluster) {
		return nil, kerr.ClusterAuthorizationFailed
	}
	return &page{template: "load", Title: "Load", Data: loadCharts(v, v.query.Get("broker"))}, nil
}

// loadCharts is of one broker, or else of all.
func loadCharts(v *visit, broker string) []chart {
	ctx, cancel := v.briefly()
	defer cancel()
	var chosen [][]peer.Load
	for id, loads := range v.cluster.Loads(ctx) {
		if broker == "" || broker == strconv.Itoa(int(id)) {
			chosen = append(chosen, loads)
		}
	}
	total := combine(chosen)
	ages := make([]time.Duration, len(total))
	for i := range ages {
		ages[i] = time.Duration(len(total)-1-i) * peer.LoadInterval
	}
	of := func(name string, pick func(peer.Load) float32) series {
		s := series{name: name}
		for _, load := range total {
			s.values = append(s.values, float64(pick(load)))
		}
		return s
	}
	return []chart{
		newChart("Throughput", ages, func(n float64) string { return size(int64(n)) + "/s" },
			of("In", func(l peer.Load) float32 { return l.BytesIn }), of("Out", func(l peer.Load) float32 { return l.BytesOut })),
		newChart("Records", ages, func(n float64) string { return scaled(n, "/s", "k/s", "M/s") },
			of("In", func(l peer.Load) float32 { return l.RecordsIn })),
		newChart("Produce latency", ages, func(n float64) string { return scaled(n, " ms", " s") },
			of("Median", func(l peer.Load) float32 { return l.ProduceMedian }),
			of("99%", func(l peer.Load) float32 { return l.ProduceP99 })),
	}
}

// combine adds rates up and takes the worst latency. It aligns the latest samples, so that clocks need not agree.
func combine(brokers [][]peer.Load) (total []peer.Load) {
	for _, loads := range brokers {
		if missing := len(loads) - len(total); missing > 0 {
			total = append(make([]peer.Load, missing), total...)
		}
		for i, load := range loads {
			t := &total[len(total)-len(loads)+i]
			t.BytesIn, t.BytesOut, t.RecordsIn = t.BytesIn+load.BytesIn, t.BytesOut+load.BytesOut, t.RecordsIn+load.RecordsIn
			t.ProduceMedian, t.ProduceP99 = max(t.ProduceMedian, load.ProduceMedian), max(t.ProduceP99, load.ProduceP99)
		}
	}
	return total
}
