package segstore_test

import "testing"

func TestRetentionKeepsWhatIsNotYetUploaded(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.SegmentBytes, r.topic.Tiering.Enabled = 1, true
		log := r.open().log("t")
		r.fill(log, 3, 10)
		for uploaded := range int64(3) {
			log.SetTiered(uploaded)
			pass(retentionInterval)
			equal(t, "start", log.Start(), uploaded)
		}
	})
}
