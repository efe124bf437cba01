package node

import (
	"io"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/segstore"
)

func (b *broker) writeDirectories(w io.Writer) {
	dirs, offline := b.store.Directories(), 0
	for _, dir := range dirs {
		offline += oneIf(dir.Err != nil)
		sample(w, "kafka_log_logmanager_logdirectoryoffline", oneIf(dir.Err != nil), "logDirectory", dir.Path)
	}
	sample(w, "kafka_log_logmanager_offlinelogdirectorycount", offline)
	perDirectory(w, "klamm_log_directory_free_bytes", dirs, func(d segstore.Directory) int64 { return d.Space.Free })
	perDirectory(w, "klamm_log_directory_size_bytes", dirs, func(d segstore.Directory) int64 { return d.Space.Total })
	floor := b.member.Settings().Broker.Storage.MinFreeBytes
	perDirectory(w, "klamm_log_directory_min_free_bytes", dirs, func(segstore.Directory) int64 { return floor })
	perDirectory(w, "klamm_log_directory_unsynced_bytes", dirs, func(d segstore.Directory) int64 { return d.UnsyncedBytes })
	perDirectory(w, "klamm_log_directory_syncs_total", dirs, func(d segstore.Directory) int64 { return d.Syncs })
	perDirectory(w, "klamm_log_directory_sync_seconds_total", dirs, func(d segstore.Directory) float64 { return d.SyncTime.Seconds() })
}

func perDirectory[Number int64 | float64](w io.Writer, name string, dirs []segstore.Directory, value func(segstore.Directory) Number) {
	for _, dir := range dirs {
		sample(w, name, value(dir), "logDirectory", dir.Path)
	}
}

func (b *broker) writeCleaner(w io.Writer) {
	stats := b.store.CleanerStats()
	sample(w, "kafka_log_logcleanermanager_uncleanable_partitions_count", stats.Uncleanable)
	sample(w, "klamm_cleaner_dirty_bytes", stats.DirtyBytes)
	sample(w, "klamm_cleaner_passes_total", stats.Passes)
	sample(w, "klamm_cleaner_failures_total", stats.Failures)
	sample(w, "klamm_cleaner_read_bytes_total", stats.BytesRead)
	sample(w, "klamm_cleaner_written_bytes_total", stats.BytesWritten)
}

func (b *broker) writeScrub(w io.Writer) {
	stats := b.store.ScrubStats()
	sample(w, "klamm_scrub_read_bytes_total", stats.BytesRead)
	sample(w, "klamm_scrub_passes_total", stats.Passes)
	sample(w, "klamm_damage_found_total", stats.Found)
	sample(w, "klamm_damage_mended_total", stats.Mended)
	sample(w, "klamm_damage_replaced_total", stats.Replaced)
	sample(w, "klamm_damaged_replicas", len(b.replicas.Damaged()))
}

func (b *broker) writeTier(w io.Writer, topics []*replica.Topic) {
	const prefix = "klamm_tier_"
	var names []string
	var uses []replica.TierUse
	for _, topic := range topics {
		if topic.Tier != nil {
			names, uses = append(names, topic.Name), append(uses, topic.TierUse())
		}
	}
	if b.member.Settings().Broker.Tier.URL == "" && len(names) == 0 {
		return
	}
	stats := b.tier.Stats()
	sample(w, prefix+"reachable", oneIf(stats.Reachable))
	sample(w, prefix+"errors_total", stats.UploadErrors, "operation", "upload")
	sample(w, prefix+"errors_total", stats.DownloadErrors, "operation", "download")
	sample(w, prefix+"errors_total", stats.DeleteErrors, "operation", "delete")
	sample(w, prefix+"uploaded_bytes_total", stats.UploadedBytes)
	sample(w, prefix+"downloaded_bytes_total", stats.DownloadedBytes)
	sample(w, prefix+"deleted_objects_total", stats.DeletedObjects)
	sample(w, prefix+"cache_hits_total", stats.CacheHits)
	sample(w, prefix+"cache_misses_total", stats.CacheMisses)
	sample(w, prefix+"cache_bytes", stats.CacheBytes)
	for i, name := range []string{"stored_bytes", "stored_segments", "upload_lag_bytes", "upload_lag_segments"} {
		for j, use := range uses {
			sample(w, prefix+name, []int64{use.Bytes, use.Segments, use.LagBytes, use.LagSegments}[i], "topic", names[j])
		}
	}
}
