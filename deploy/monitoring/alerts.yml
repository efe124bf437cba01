# Alerts for Klamm; docs/monitoring.md explains them. Each job whose name begins with "klamm" is one cluster.
groups:
  - name: klamm-nodes
    rules:
      - alert: KlammBrokerDown
        expr: max by (job, broker) (klamm_broker_fenced{job=~"klamm.*"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Broker {{ $labels.broker }} is down
          description: Start it. If it is gone for good, run "klamm cluster drain" and "klamm cluster unregister".
      - alert: KlammNodeUnreachable
        expr: up{job=~"klamm.*"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}
          description: Start the node, or check klamm.http.listener and the scraper's login.
      - alert: KlammNodeNotReady
        expr: klamm_ready{job=~"klamm.*"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is not ready'
          description: Its /readyz says what it waits for.
      - alert: KlammNodeStalled
        expr: klamm_stalled_seconds{job=~"klamm.*"} > 5
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.part }} of {{ $labels.instance }} is stuck
          description: Check the machine's disks and memory. The broker stays fenced until it recovers.

  - name: klamm-quorum
    rules:
      # A controller that is dead has no series, and service discovery may drop even its "up".
      - alert: KlammNoActiveController
        expr: |
          sum by (job) (
            kafka_controller_kafkacontroller_activecontrollercount{job=~"klamm.*"} or 0 * max_over_time(up{job=~"klamm.*"}[1h])
          ) != 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cluster has {{ $value }} active controllers
          description: Start the controllers that are down, until most voters run and reach each other.
      - alert: KlammBrokerIsolated
        expr: klamm_broker_isolated{job=~"klamm.*"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} reaches no active controller'
          description: Check the controllers and the network to them. The broker's log has the reason.
      - alert: KlammVoterDown
        expr: max by (job, voter) (klamm_quorum_voter_in_sync{job=~"klamm.*"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Controller {{ $labels.voter }} is down or behind
          description: Start it, and stop no other node unless "klamm cluster can-stop" allows it.
      - alert: KlammControllerFlapping
        expr: max by (job) (changes(kafka_server_raftmetrics_current_epoch{job=~"klamm.*"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The quorum keeps electing leaders
          description: Check the controllers' disks, CPU and network.
      # Not against the quorum's high watermark, which also counts entries that no broker applies.
      - alert: KlammMetadataLagging
        expr: |
          kafka_server_brokermetadatametrics_last_applied_record_offset{job=~"klamm.*"}
          < on (job) group_left max by (job) (kafka_controller_kafkacontroller_lastappliedrecordoffset{job=~"klamm.*"} offset 1m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is over a minute behind the metadata log'
          description: Read the broker's log, and check its disks.

  - name: klamm-partitions
    rules:
      - alert: KlammPartitionsOffline
        expr: |
          max by (job) (kafka_controller_kafkacontroller_offlinepartitionscount{job=~"klamm.*"}
            and on (job, instance) kafka_controller_kafkacontroller_activecontrollercount{job=~"klamm.*"} == 1) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} partitions have no leader'
          description: '"klamm cluster health" names the partitions, and the brokers to start or repair.'
      - alert: KlammUnderMinISR
        expr: sum by (job) (kafka_server_replicamanager_underminisrpartitioncount{job=~"klamm.*"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} partitions refuse writes with acks=all'
          description: '"klamm cluster health" names the partitions, and the brokers to start or repair.'
      - alert: KlammUnderReplicated
        expr: sum by (job) (kafka_server_replicamanager_underreplicatedpartitions{job=~"klamm.*"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} partitions have a replica out of sync'
          description: '"klamm cluster health" names the partitions, and the brokers to start or repair.'
      - alert: KlammISRFlapping
        expr: increase(kafka_server_replicamanager_isrshrinks_total{job=~"klamm.*"}[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Followers keep falling behind {{ $labels.instance }}
          description: The leader's log names them. Check their disks and network.
      - alert: KlammUncleanElection
        expr: sum by (job) (increase(kafka_controller_controllerstats_uncleanleaderelections_total{job=~"klamm.*"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: An election may have lost acknowledged records
          description: The controller's log names the partitions. Check what their producers and consumers have lost.
      - alert: KlammBalancingFails
        expr: klamm_balance_consecutive_failures{job=~"klamm.*"} >= 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Continuous balancing keeps failing on {{ $labels.instance }}
          description: Read the broker's log, or try "klamm cluster balance --dry-run".

  - name: klamm-storage
    rules:
      - alert: KlammDirectoryOffline
        expr: kafka_log_logmanager_logdirectoryoffline{job=~"klamm.*"} == 1
        labels: {severity: critical}
        annotations:
          summary: The log directory {{ $labels.logDirectory }} on {{ $labels.instance }} is offline
          description: Mount the disk, or replace it and run "klamm format"; then restart the broker.
      - alert: KlammReplicasOffline
        expr: kafka_server_replicamanager_offlinereplicacount{job=~"klamm.*"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} replicas on {{ $labels.instance }} are damaged or in a failed directory'
          description: The broker's log names them. Repair the disk, and restart the broker.
      - alert: KlammReplicasDamaged
        expr: klamm_damaged_replicas{job=~"klamm.*"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} replicas on {{ $labels.instance }} are damaged and cannot repair themselves'
          description: '"klamm cluster health" names the files and what to do.'
      # A directory that has failed has no size.
      - alert: KlammDiskFull
        expr: |
          klamm_log_directory_free_bytes{job=~"klamm.*"} - klamm_log_directory_min_free_bytes{job=~"klamm.*"} < 2 ^ 20
          and klamm_log_directory_size_bytes{job=~"klamm.*"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk of {{ $labels.logDirectory }} on {{ $labels.instance }} is full, and refuses writes
          description: Grow the disk, lower retention, or run "klamm cluster balance" if the broker holds more than others.
      - alert: KlammDiskFilling
        expr: klamm_log_directory_free_bytes{job=~"klamm.*"} / klamm_log_directory_size_bytes{job=~"klamm.*"} < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.logDirectory }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} free
          description: Grow the disk, lower retention, or run "klamm cluster balance" if the broker holds more than others.
      - alert: KlammDiskFullSoon
        expr: |
          predict_linear(klamm_log_directory_free_bytes{job=~"klamm.*"}[1h], 4 * 3600) < 0
          and klamm_log_directory_free_bytes{job=~"klamm.*"} / klamm_log_directory_size_bytes{job=~"klamm.*"} < 0.4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.logDirectory }} on {{ $labels.instance }} will be full within four hours
          description: Grow the disk, lower retention, or run "klamm cluster balance" if the broker holds more than others.
      - alert: KlammCompactionFailing
        expr: kafka_log_logcleanermanager_uncleanable_partitions_count{job=~"klamm.*"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} replicas on {{ $labels.instance }} cannot be compacted'
          description: The broker's log says why. Compaction needs free space.

  - name: klamm-requests
    rules:
      - alert: KlammProducesFailing
        expr: |
          rate(kafka_server_brokertopicmetrics_failedproducerequests_total{job=~"klamm.*", topic=""}[5m])
          / rate(kafka_server_brokertopicmetrics_totalproducerequests_total{job=~"klamm.*", topic=""}[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of writes to {{ $labels.instance }} fail'
          description: The dashboard's "Errors" panel has their codes.
      - alert: KlammProducesSlow
        expr: kafka_network_requestmetrics_totaltimems{job=~"klamm.*", request="Produce", quantile="0.99"} > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One write in a hundred to {{ $labels.instance }} takes over a second
          description: 'The dashboard''s "Produce by phase" panel shows where: local is the disk, and remote the followers.'
      - alert: KlammServerErrors
        expr: rate(kafka_network_requestmetrics_errors_total{job=~"klamm.*", error=~"UNKNOWN_SERVER_ERROR|KAFKA_STORAGE_ERROR"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} answers {{ $labels.request }} with {{ $labels.error }}'
          description: Read the node's log.
      - alert: KlammEventLoopSaturated
        expr: max by (job, instance) (rate(klamm_event_loop_busy_seconds_total{job=~"klamm.*"}[5m])) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An event loop of {{ $labels.instance }} is {{ $value | humanizePercentage }} busy
          description: Find the busiest clients with "klamm cluster connections". Give the node more cores, or add brokers.
      - alert: KlammMemoryBudgetUsedUp
        expr: kafka_network_socketserver_memorypoolavailable{job=~"klamm.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has paused reading, for lack of memory'
          description: Raise klamm.memory.budget.bytes, or find slow clients with "klamm cluster connections".
      - alert: KlammConnectionsRefused
        expr: rate(klamm_connections_refused_total{job=~"klamm.*"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} refuses connections'
          description: Look for a leak with "klamm cluster connections", or raise max.connections or the limit on open files.

  - name: klamm-groups
    rules:
      - alert: KlammGroupStalled
        expr: |
          max by (job, consumergroup, topic) (
            klamm_consumergroup_lag_seconds{job=~"klamm.*"} > 300
            and changes(kafka_consumergroup_current_offset{job=~"klamm.*"}[5m]) == 0
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.consumergroup }} has stopped reading {{ $labels.topic }}, and is {{ $value | humanizeDuration }} behind
          description: Start or restart its consumers; "klamm group describe" shows them. Delete a group that is no longer used.
      - alert: KlammGroupFallingBehind
        expr: |
          max by (job, consumergroup, topic) (
            klamm_consumergroup_lag_seconds{job=~"klamm.*"} > 900
            and delta(klamm_consumergroup_lag_seconds{job=~"klamm.*"}[10m]) > 0
            and changes(kafka_consumergroup_current_offset{job=~"klamm.*"}[5m]) > 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.consumergroup }} reads {{ $labels.topic }} too slowly, and is {{ $value | humanizeDuration }} behind
          description: Add consumers, or partitions if each consumer has only one.
      - alert: KlammLagUnknown
        expr: klamm_consumergroup_offsets_omitted{job=~"klamm.*", reason=~"limit|leader"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot measure {{ $value }} lags, so their alerts cannot fire'
          description: For the reason "leader", check the partitions' leaders. For "limit", delete unused groups.
      - alert: KlammCoordinatorLoading
        expr: |
          kafka_server_group_coordinator_metrics_num_partitions{job=~"klamm.*", state="loading"} > 0
          or klamm_transaction_coordinator_partitions{job=~"klamm.*", state="loading"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is still loading groups or transactions'
          description: Read the broker's log, and check that the internal topics are being compacted.
      - alert: KlammDeadLettersDropped
        expr: increase(klamm_share_dead_letters_total{job=~"klamm.*", outcome="dropped"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Share groups on {{ $labels.instance }} are dropping dead letters
          description: The broker's log names the group and the setting to correct.

  - name: klamm-transactions
    rules:
      - alert: KlammMirrorFailing
        expr: sum by (job, mirror) (klamm_mirror_failing_partitions{job=~"klamm.*"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Mirror {{ $labels.mirror }} cannot copy all of its source
          description: Run "klamm mirror status {{ $labels.mirror }}".
      # It is older than any that a coordinator knows, by more than scrapes are apart.
      - alert: KlammTransactionHanging
        expr: |
          klamm_partition_open_transaction_seconds{job=~"klamm.*"}
          > on (job) group_left max by (job) (klamm_oldest_open_transaction_seconds{job=~"klamm.*"}) + 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A transaction hangs on {{ $labels.topic }}-{{ $labels.partition }}, and holds up read_committed consumers
          description: Run "klamm txn abort --topic {{ $labels.topic }}:{{ $labels.partition }}".
      - alert: KlammTransactionStuck
        expr: klamm_oldest_open_transaction_seconds{job=~"klamm.*"} > klamm_transaction_max_timeout_seconds{job=~"klamm.*"} + 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A transaction that {{ $labels.instance }} coordinates cannot complete
          description: One of its partitions lacks a leader or replicas in sync; "klamm cluster health" names it.

  - name: klamm-security
    rules:
      - alert: KlammCertificateExpiring
        expr: klamm_certificate_expiry_timestamp_seconds{job=~"klamm.*"} - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.listener }} on {{ $labels.instance }} expires in {{ $value | humanizeDuration }}
          description: Replace its key store. No restart is needed.
      - alert: KlammLoginsFailing
        expr: rate(kafka_server_socket_server_metrics_failed_authentication_total{job=~"klamm.*"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Logins on {{ $labels.listener }} of {{ $labels.instance }} keep failing
          description: The node's log and the audit trail name the clients.
      - alert: KlammAuditEventsDropped
        expr: increase(klamm_audit_events_dropped_total{job=~"klamm.*"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The audit {{ $labels.sink }} of {{ $labels.instance }} is losing events
          description: Check the audit file's disk, or the audit topic's partitions.

  - name: klamm-tier
    rules:
      - alert: KlammObjectStoreUnreachable
        expr: klamm_tier_reachable{job=~"klamm.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot use the object store'
          description: '"klamm cluster health" gives the reason. The disks fill meanwhile.'
      - alert: KlammObjectStoreErrors
        expr: rate(klamm_tier_errors_total{job=~"klamm.*"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} keeps failing to {{ $labels.operation }} objects'
          description: Read the broker's log, and check its rights in the store.
      - alert: KlammUploadsFallingBehind
        expr: |
          min_over_time(klamm_tier_upload_lag_bytes{job=~"klamm.*"}[15m]) > 0
          and delta(klamm_tier_upload_lag_bytes{job=~"klamm.*"}[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has {{ $value | humanize1024 }}B of {{ $labels.topic }} still to upload, and more is coming'
          description: Check the bandwidth to the store, and any limit on the rate of uploads.
