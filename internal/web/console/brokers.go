package console

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

var brokersPage = anchor{Text: "Brokers", URL: link("brokers")}

type logDir = kmsg.DescribeLogDirsResponseDir

type brokerRow struct {
	ID                   int32
	Address, Rack, State string
	Leaders, Replicas    int
	Disks                []disk
}

// A disk is a log directory. Data is the size of its logs, and Used and Total are of its file system.
type disk struct {
	Path, State       string
	Replicas          int
	Data, Used, Total int64
}

// Percent is how full the file system is.
func (d disk) Percent() int64 { return 100 * d.Used / max(d.Total, 1) }

// readLogDirs is by broker, of those that answer, and has nothing for a visitor without the right. No topics means all.
func readLogDirs(v *visit, brokers []int32, topics ...kmsg.DescribeLogDirsRequestTopic) map[int32][]logDir {
	if !v.mayDescribeCluster() {
		return nil
	}
	ctx, cancel := v.briefly()
	defer cancel()
	dirs, _ := survey.AskEach(ctx, v.client, brokers, func(ctx context.Context, _ int32, broker kmsg.Requestor) ([]logDir, error) {
		response, err := (&kmsg.DescribeLogDirsRequest{Topics: topics}).RequestWith(ctx, broker)
		if err != nil {
			return nil, err
		}
		return response.Dirs, kerr.ErrorForCode(response.ErrorCode)
	})
	return dirs
}

func diskOf(dir logDir) disk {
	d := disk{Path: dir.Dir, State: "online", Used: dir.TotalBytes - dir.UsableBytes, Total: dir.TotalBytes}
	if dir.ErrorCode != 0 {
		d.State = "offline"
	} else if dir.IsCordoned {
		d.State = "cordoned"
	}
	for _, topic := range dir.Topics {
		for _, p := range topic.Partitions {
			d.Replicas, d.Data = d.Replicas+1, d.Data+p.Size
		}
	}
	return d
}

// readBrokers returns the one with an id, or all if that is empty.
func readBrokers(v *visit, only string) (rows []*brokerRow, err error) {
	cluster, clusterErr := survey.DescribeCluster(v.ctx, v.here)
	topics, err := survey.AllTopics(v.ctx, v.here)
	if err = cmp.Or(clusterErr, err); err != nil {
		return nil, err
	}
	leaders, replicas := map[int32]int{}, map[int32]int{}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			leaders[p.Leader]++
			for _, id := range p.Replicas {
				replicas[id]++
			}
		}
	}
	var online []int32
	for _, b := range cluster.Brokers {
		if only != "" && only != fmt.Sprint(b.NodeID) {
			continue
		}
		row := &brokerRow{
			ID: b.NodeID, Address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), Rack: *cmp.Or(b.Rack, new("")),
			State: "fenced", Leaders: leaders[b.NodeID], Replicas: replicas[b.NodeID],
		}
		if rows = append(rows, row); !b.IsFenced {
			row.State, online = "online", append(online, b.NodeID)
		}
	}
	dirs := readLogDirs(v, online)
	for _, row := range rows {
		for _, dir := range dirs[row.ID] {
			row.Disks = append(row.Disks, diskOf(dir))
		}
	}
	slices.SortFunc(rows, func(a, b *brokerRow) int { return cmp.Compare(a.ID, b.ID) })
	return rows, nil
}

type voterRow struct {
	ID         int32
	Role       string
	End, Heard int64
}

type brokersView struct {
	Brokers []*brokerRow
	Voters  []voterRow
	// NoQuorum says why there are no voters to show.
	NoQuorum string
}

func showBrokers(v *visit) (p *page, err error) {
	var view brokersView
	if view.Brokers, err = readBrokers(v, ""); err != nil {
		return nil, err
	}
	if view.Voters, err = readVoters(v); err != nil {
		view.NoQuorum = explain(err).Text
	}
	return &page{template: "brokers", Title: "Brokers", Subtitle: counted(len(view.Brokers), "broker"), Data: view}, nil
}

func readVoters(v *visit) (rows []voterRow, err error) {
	if !v.mayDescribeCluster() {
		return nil, kerr.ClusterAuthorizationFailed
	}
	ctx, cancel := v.briefly()
	defer cancel()
	quorum, err := survey.DescribeQuorum(ctx, v.here)
	for _, voter := range quorum.CurrentVoters {
		row := voterRow{voter.ReplicaID, "follower", voter.LogEndOffset, voter.LastFetchTimestamp}
		if row.ID == quorum.LeaderID {
			row.Role = "leader"
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b voterRow) int { return cmp.Compare(a.ID, b.ID) })
	return rows, err
}

func brokerPage(template, id string, data any) *page {
	return &page{template: template, Title: "Broker " + id, Parent: brokersPage, Data: data, Tabs: []anchor{
		{Text: "Load and disks", URL: link("broker", "id", id)}, {Text: "Settings", URL: link("broker/settings", "id", id)},
	}}
}

func showBroker(v *visit) (*page, error) {
	id := v.query.Get("id")
	rows, err := readBrokers(v, id)
	if err != nil || len(rows) == 0 || id == "" {
		return nil, cmp.Or(err, refusef(http.StatusNotFound, "There is no such broker."))
	}
	view := struct {
		*brokerRow
		Charts []chart
	}{brokerRow: rows[0]}
	if v.mayDescribeCluster() {
		view.Charts = loadCharts(v, id)
	}
	return brokerPage("broker", id, view), nil
}
