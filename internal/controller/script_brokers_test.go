package controller

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

// fromBroker runs the commands of brokers. Epochs are the current ones unless given.
//
//	register id=N [clean] [retry] [alive] [dirs=(N,...)] [rack=NAME] [cluster=ID] [min=N] [max=N]
//	start id=(N,...) ...     as register, with the heartbeat that unfences; only changes to partitions are logged
//	beat id=N [epoch=N] [behind] [stalled] [cordoned] [stop] [known]
//	fence id=N
//	producer-ids id=N [epoch=N]
//	isr id=N [epoch=N] [leader-epoch=N] [partition-epoch=N]      NAME PARTITION BROKER[@EPOCH],...
//	report id=N [epoch=N] [leader-epoch=N] [keeps] [damaged]     NAME PARTITION, then failed, damaged, repaired or LAST-EPOCH END [START]
func (s *script) fromBroker(command *datadriven.TestData) (output string) {
	if command.Cmd == "start" {
		return s.start(command)
	}
	run := s.world.run(s.arg(command, "id", 0))
	run.Epoch = int64(s.arg(command, "epoch", int(run.Epoch)))
	s.decide(func(d *decision) {
		switch command.Cmd {
		case "register":
			registration := s.registration(command, run.ID)
			registration.MinISR = int(s.arg(command, "min-isr", 1))
			epoch, err := d.registerBroker(registration, command.HasArg("alive"))
			output = outcome(err, fmt.Sprint("epoch ", epoch))
		case "beat":
			output = s.beat(d, command, run)
		case "fence":
			d.carryOut([]verdict{{run, "it is gone"}})
		case "producer-ids":
			block, err := d.allocateProducerIDs(run)
			output = outcome(err, fmt.Sprintf("%d up to %d", block.First, block.End))
		case "isr":
			output = outcomes(d.alterPartitions(run, items(command, s.isrChange(command))))
		case "report":
			missed, err := d.reportLogs(run, items(command, s.logReport(command)))
			output = outcome(err, "ok")
			for _, deletion := range missed {
				output += fmt.Sprintf("\ndelete before %d in epoch %d", deletion.Before, deletion.LeaderEpoch)
			}
		}
	})
	return output
}

func (s *script) start(command *datadriven.TestData) string {
	for _, id := range s.list(command, "id") {
		s.bringUp(s.registration(command, id))
	}
	lines := slices.Collect(strings.Lines(s.log.String()))
	s.log.Reset()
	for _, line := range lines {
		if strings.Contains(line, "topic=") {
			s.log.WriteString(line)
		}
	}
	return "ok"
}

func (s *script) registration(command *datadriven.TestData, id int32) peer.Registration {
	r := registration(id)
	command.MaybeScanArgs(s.t, "rack", &r.Rack)
	command.MaybeScanArgs(s.t, "cluster", &r.ClusterID)
	r.Levels = meta.Levels{Min: int16(s.arg(command, "min", 1)), Max: int16(s.arg(command, "max", 1))}
	if command.HasArg("dirs") {
		r.Directories = nil
		for _, dir := range s.list(command, "dirs") {
			r.Directories = append(r.Directories, uuid.UUID{byte(dir)})
		}
	}
	if command.HasArg("clean") {
		r.PreviousEpoch = s.image.Broker(id).Epoch
	}
	if command.HasArg("retry") {
		r.Incarnation = s.image.Broker(id).Incarnation
	}
	return r
}

func (s *script) beat(d *decision, command *datadriven.TestData, run peer.Run) string {
	beat := peer.Heartbeat{
		Run: run, Applied: s.image.Index,
		WantsToStop: command.HasArg("stop"), Stalled: command.HasArg("stalled"), Cordoned: command.HasArg("cordoned"),
	}
	if command.HasArg("behind") {
		beat.Applied--
	}
	broker, err := d.heartbeat(beat, command.HasArg("known"))
	if err != nil {
		return outcome(err, "")
	}
	return fmt.Sprintf("fenced=%t stopping=%t", broker.Fenced, broker.Stopping)
}

func (s *script) state(words []string) (peer.PartitionID, meta.Partition) {
	topic, index := s.image.Topic(words[0]), s.number(words[1])
	return peer.PartitionID{Topic: topic.ID, Partition: index}, topic.Partitions[index]
}

func (s *script) isrChange(command *datadriven.TestData) func([]string) peer.ISRChange {
	return func(words []string) peer.ISRChange {
		id, p := s.state(words)
		change := peer.ISRChange{
			PartitionID: id, Reason: "the leader asked",
			LeaderEpoch: s.arg(command, "leader-epoch", int(p.LeaderEpoch)),
			Epoch:       s.arg(command, "partition-epoch", int(p.Epoch)),
		}
		for member := range strings.SplitSeq(words[2], ",") {
			broker, epoch, given := strings.Cut(member, "@")
			run := s.world.run(s.number(broker))
			if given {
				run.Epoch = int64(s.number(epoch))
			}
			change.ISR = append(change.ISR, run)
		}
		return change
	}
}

func (s *script) logReport(command *datadriven.TestData) func([]string) peer.LogReport {
	return func(words []string) peer.LogReport {
		id, p := s.state(words)
		log := peer.LogReport{PartitionID: id, LeaderEpoch: s.arg(command, "leader-epoch", int(p.LeaderEpoch))}
		log.Failed, log.Damaged, log.Repaired = words[2] == "failed", words[2] == "damaged", words[2] == "repaired"
		log.Deletes, log.Damaged = !command.HasArg("keeps"), log.Damaged || command.HasArg("damaged")
		if len(words) > 3 {
			log.LastEpoch, log.End = s.number(words[2]), int64(s.number(words[3]))
			if len(words) > 4 {
				log.Start = int64(s.number(words[4]))
			}
		}
		return log
	}
}

// wait lets time pass on controller 1, of voters 1 to 3. All brokers but the silent ones send heartbeats; the first
// round comes from those too. The witnesses are the other voters that miss the silent brokers.
//
//	wait ms=N [silent=(N,...)] [refusing=(N,...)] [stalled=(N,...)] [witnesses=(N,...)] [paused-ms=N] [following-ms=N]
func (s *script) wait(command *datadriven.TestData) {
	if s.liveness == nil {
		s.liveness = newLiveness(s.settings.Broker.Liveness, 1, s.now)
	}
	millis := func(name string) time.Duration { return time.Duration(s.arg(command, name, 0)) * time.Millisecond }
	began, l, silent := s.now, s.liveness, s.list(command, "silent")
	activeSince := time.Time{}
	if command.HasArg("following-ms") {
		activeSince = began.Add(millis("following-ms"))
	}
	s.hear(command, nil)
	s.now = s.now.Add(millis("paused-ms"))
	for lastBeat := began; s.now.Sub(began) < millis("ms"); {
		wait := l.tick(s.image, s.now)
		if s.now.Sub(lastBeat) >= l.HeartbeatInterval {
			s.hear(command, silent)
			lastBeat = s.now
		}
		for _, p := range l.probes(s.image) {
			refused := slices.Contains(s.list(command, "refusing"), p.run.ID)
			l.probed(p.run, !refused, refused)
		}
		for _, witness := range s.list(command, "witnesses") {
			l.views[witness] = view{Suspects: l.suspects(s.image), received: s.now}
		}
		if verdicts := l.verdicts(s.image, s.voters, activeSince); len(verdicts) > 0 && !s.now.Before(activeSince) {
			fmt.Fprintf(&s.log, "after %v:\n", s.now.Sub(began))
			s.decide(func(d *decision) { d.carryOut(verdicts) })
		}
		s.now = s.now.Add(wait)
	}
	s.log.WriteString("done")
}

func (s *script) hear(command *datadriven.TestData, silent []int32) {
	for _, broker := range s.image.Brokers() {
		if !slices.Contains(silent, broker.ID) {
			beat := peer.Heartbeat{Run: runOf(broker), Stalled: slices.Contains(s.list(command, "stalled"), broker.ID)}
			s.liveness.hear(beat, s.image, s.now)
		}
	}
}
