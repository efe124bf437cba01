package replica

import (
	"path"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/meta"
)

// rot flips a bit in the first record, and has that found.
func (b *broker) rot() {
	b.rig.must(b.log().Sync())
	b.rig.must(b.disk.Flip("/a/events-0/00000000000000000000.0.log", 65, 1))
	b.disk.Evict()
	b.log().Suspect(0)
	b.rig.settle()
}

func (b *broker) wantFolders(suffix string, count int) {
	b.rig.Helper()
	names, err := b.disk.List("/a")
	b.rig.must(err)
	equal(b.rig, "folders "+suffix, len(slices.DeleteFunc(names, func(name string) bool { return path.Ext(name) != suffix })), count)
}

func (r *rig) takeThirdOffline() {
	r.change(func(p *meta.Partition) { p.ISR, p.Offline = []int32{1, 2}, []int32{3} })
}

func (r *rig) readmit(isr ...int32) {
	r.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch, p.ISR, p.Offline = isr[0], p.LeaderEpoch+1, isr, nil })
}

func TestReplicasThatLackTheSameBatchKeepTheirLogsAndStayInSync(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a", "b")
		for _, b := range []*broker{b1, b2, b3} {
			r.must(b.log().Sync())
			r.must(b.disk.Flip("/a/events-0/00000000000000000000.0.log", 65, 1))
			b.disk.Evict()
		}
		b3.log().Suspect(0)
		r.run((mendRounds + 2) * repairInterval)
		r.takeThirdOffline() // as a new controller does that has heard only one
		clear(r.reports)
		r.run(2 * repairInterval)
		equal(r, "report of damage while offline", r.reports[3].Damaged, true)
		r.readmit(1, 2)
		r.run(silenceLimit + 3*maxPause)
		b3.wantFolders(".damaged", 0)
		r.wantISR(1, 2, 3)
	})
}

func TestAFollowerDoesNotCopyAnEpochThatHasRotted(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		const epochAt = 12
		files := b3.crash()
		r.shrink(1, 2)
		b1.put("a")
		r.must(b1.log().Sync())
		r.must(b1.disk.Flip("/a/events-0/00000000000000000000.0.log", epochAt, 0x10))
		b1.disk.Evict()
		b3 = r.start(3, files)
		r.run(2*repairInterval + 3*maxPause)
		equal(r, "the copy's last epoch", b3.log().LastEpoch(), b2.log().LastEpoch())
		equal(r, "times that it has had to drop what it copied", b3.log().Truncations(), 0)
		r.wantISR(1, 2, 3)
	})
}

// beginAgain leaves the third broker offline with an empty log, and the others down.
func beginAgain(r *rig, b1, b2, b3 *broker) {
	b1.put("a", "b")
	r.must(b1.log().Sync())
	b1.crash()
	b2.crash()
	b3.rot()
	r.takeThirdOffline()
	r.run((mendRounds + 3) * repairInterval)
	b3.wantFolders(".damaged", 1)
}

func TestADamagedLogIsDeletedOnceItsCopyIsInSyncAndDurable(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		beginAgain(r, b1, b2, b3)
		r.start(1, b1.disk)
		r.readmit(1)
		r.run(3*maxPause + 2*repairInterval)
		b3.wantFolders(".damaged", 0)
		b3.wantFolders(".stray", 0)
		equal(r, "synced end", b3.log().Synced(), 2)
	})
}

func TestAnUncleanElectionOfTheCopyDoesNotDeleteTheDamagedLog(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		beginAgain(r, b1, b2, b3)
		r.readmit(3)
		r.shrink(3, 1)
		r.run(2 * repairInterval)
		b3.wantFolders(".stray", 1)
	})
}
