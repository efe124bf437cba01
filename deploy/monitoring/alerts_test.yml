# For "promtool test rules". Each alert has two clusters: in the bad one it must fire, and in the good one, which comes
# close, it must not. They share one test, since every test evaluates every rule.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: Each alert fires in its bad cluster only
    interval: 1m
    input_series:
      # BrokerDown
      - {series: 'klamm_broker_fenced{job="klamm-BrokerDown-bad",instance="a",broker="3"}', values: 1+0x45}
      - {series: 'klamm_broker_fenced{job="klamm-BrokerDown-good",instance="a",broker="3"}', values: 0+0x45}
      # NodeUnreachable
      - {series: 'up{job="klamm-NodeUnreachable-bad",instance="a"}', values: 0+0x45}
      - {series: 'up{job="klamm-NodeUnreachable-good",instance="a"}', values: 1+0x45}
      # NodeNotReady
      - {series: 'klamm_ready{job="klamm-NodeNotReady-bad",instance="a"}', values: 0+0x45}
      - {series: 'klamm_ready{job="klamm-NodeNotReady-good",instance="a"}', values: 1+0x45}
      # NodeStalled
      - {series: 'klamm_stalled_seconds{job="klamm-NodeStalled-bad",instance="a",part="disk"}', values: 9+0x45}
      - {series: 'klamm_stalled_seconds{job="klamm-NodeStalled-good",instance="a",part="disk"}', values: 0.5+0x45}
      # NoActiveController
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm-NoActiveController-bad",instance="a"}', values: 0+0x45}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm-NoActiveController-good",instance="a"}', values: 1+0x45}
      # BrokerIsolated
      - {series: 'klamm_broker_isolated{job="klamm-BrokerIsolated-bad",instance="a"}', values: 1+0x45}
      - {series: 'klamm_broker_isolated{job="klamm-BrokerIsolated-good",instance="a"}', values: 0+0x45}
      # VoterDown
      - {series: 'klamm_quorum_voter_in_sync{job="klamm-VoterDown-bad",instance="a",voter="3"}', values: 0+0x45}
      - {series: 'klamm_quorum_voter_in_sync{job="klamm-VoterDown-good",instance="a",voter="3"}', values: 1+0x45}
      # ControllerFlapping
      - {series: 'kafka_server_raftmetrics_current_epoch{job="klamm-ControllerFlapping-bad",instance="a"}', values: 1+1x45}
      - {series: 'kafka_server_raftmetrics_current_epoch{job="klamm-ControllerFlapping-good",instance="a"}', values: 7+0x45}
      # MetadataLagging
      - {series: 'kafka_server_brokermetadatametrics_last_applied_record_offset{job="klamm-MetadataLagging-bad",instance="a"}', values: 100+0x45}
      - {series: 'kafka_server_brokermetadatametrics_last_applied_record_offset{job="klamm-MetadataLagging-good",instance="a"}', values: 95+10x45}
      - {series: 'kafka_controller_kafkacontroller_lastappliedrecordoffset{job="klamm-MetadataLagging-bad",instance="a"}', values: 100+10x45}
      - {series: 'kafka_controller_kafkacontroller_lastappliedrecordoffset{job="klamm-MetadataLagging-good",instance="a"}', values: 100+10x45}
      - {series: 'kafka_server_raftmetrics_high_watermark{job="klamm-MetadataLagging-good",instance="a"}', values: 120+10x45}
      # PartitionsOffline
      - {series: 'kafka_controller_kafkacontroller_offlinepartitionscount{job="klamm-PartitionsOffline-bad",instance="a"}', values: 4+0x45}
      - {series: 'kafka_controller_kafkacontroller_offlinepartitionscount{job="klamm-PartitionsOffline-good",instance="a"}', values: 0+0x45}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm-PartitionsOffline-bad",instance="a"}', values: 1+0x45}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm-PartitionsOffline-good",instance="a"}', values: 1+0x45}
      # UnderMinISR
      - {series: 'kafka_server_replicamanager_underminisrpartitioncount{job="klamm-UnderMinISR-bad",instance="a"}', values: 4+0x45}
      - {series: 'kafka_server_replicamanager_underminisrpartitioncount{job="klamm-UnderMinISR-good",instance="a"}', values: 0+0x45}
      # UnderReplicated
      - {series: 'kafka_server_replicamanager_underreplicatedpartitions{job="klamm-UnderReplicated-bad",instance="a"}', values: 4+0x45}
      - {series: 'kafka_server_replicamanager_underreplicatedpartitions{job="klamm-UnderReplicated-good",instance="a"}', values: 0+0x45}
      # ISRFlapping
      - {series: 'kafka_server_replicamanager_isrshrinks_total{job="klamm-ISRFlapping-bad",instance="a"}', values: 0+1x45}
      - {series: 'kafka_server_replicamanager_isrshrinks_total{job="klamm-ISRFlapping-good",instance="a"}', values: 0 9+0x45}
      # UncleanElection
      - {series: 'kafka_controller_controllerstats_uncleanleaderelections_total{job="klamm-UncleanElection-bad",instance="a"}', values: 0x35 1+0x45}
      - {series: 'kafka_controller_controllerstats_uncleanleaderelections_total{job="klamm-UncleanElection-good",instance="a"}', values: 3+0x45}
      # BalancingFails
      - {series: 'klamm_balance_consecutive_failures{job="klamm-BalancingFails-bad",instance="a"}', values: 1x19 2x19 3x19}
      - {series: 'klamm_balance_consecutive_failures{job="klamm-BalancingFails-good",instance="a"}', values: 3x9 0x9 1x29}
      # DirectoryOffline
      - {series: 'kafka_log_logmanager_logdirectoryoffline{job="klamm-DirectoryOffline-bad",instance="a",logDirectory="/a"}', values: 1+0x45}
      - {series: 'kafka_log_logmanager_logdirectoryoffline{job="klamm-DirectoryOffline-good",instance="a",logDirectory="/a"}', values: 0+0x45}
      # ReplicasOffline
      - {series: 'kafka_server_replicamanager_offlinereplicacount{job="klamm-ReplicasOffline-bad",instance="a"}', values: 2+0x45}
      - {series: 'kafka_server_replicamanager_offlinereplicacount{job="klamm-ReplicasOffline-good",instance="a"}', values: 0+0x45}
      # DiskFull
      - {series: 'klamm_log_directory_free_bytes{job="klamm-DiskFull-bad",instance="a",logDirectory="/a"}', values: 33600000+0x45}
      - {series: 'klamm_log_directory_free_bytes{job="klamm-DiskFull-good",instance="a",logDirectory="/a"}', values: 40000000+0x45}
      - {series: 'klamm_log_directory_min_free_bytes{job="klamm-DiskFull-bad",instance="a",logDirectory="/a"}', values: 33554432+0x45}
      - {series: 'klamm_log_directory_min_free_bytes{job="klamm-DiskFull-good",instance="a",logDirectory="/a"}', values: 33554432+0x45}
      - {series: 'klamm_log_directory_size_bytes{job="klamm-DiskFull-bad",instance="a",logDirectory="/a"}', values: 1000000000+0x45}
      - {series: 'klamm_log_directory_size_bytes{job="klamm-DiskFull-good",instance="a",logDirectory="/a"}', values: 1000000000+0x45}
      # DiskFilling
      - {series: 'klamm_log_directory_free_bytes{job="klamm-DiskFilling-bad",instance="a",logDirectory="/a"}', values: 90+0x45}
      - {series: 'klamm_log_directory_free_bytes{job="klamm-DiskFilling-good",instance="a",logDirectory="/a"}', values: 110+0x45}
      - {series: 'klamm_log_directory_size_bytes{job="klamm-DiskFilling-bad",instance="a",logDirectory="/a"}', values: 1000+0x45}
      - {series: 'klamm_log_directory_size_bytes{job="klamm-DiskFilling-good",instance="a",logDirectory="/a"}', values: 1000+0x45}
      # DiskFullSoon
      - {series: 'klamm_log_directory_free_bytes{job="klamm-DiskFullSoon-bad",instance="a",logDirectory="/a"}', values: 390-5x45}
      - {series: 'klamm_log_directory_free_bytes{job="klamm-DiskFullSoon-good",instance="a",logDirectory="/a"}', values: 390-1x45}
      - {series: 'klamm_log_directory_size_bytes{job="klamm-DiskFullSoon-bad",instance="a",logDirectory="/a"}', values: 1000+0x45}
      - {series: 'klamm_log_directory_size_bytes{job="klamm-DiskFullSoon-good",instance="a",logDirectory="/a"}', values: 1000+0x45}
      # ReplicasDamaged
      - {series: 'klamm_damaged_replicas{job="klamm-ReplicasDamaged-bad",instance="a"}', values: 1+0x45}
      - {series: 'klamm_damaged_replicas{job="klamm-ReplicasDamaged-good",instance="a"}', values: 0+0x42 1+0x2}
      # CompactionFailing
      - {series: 'kafka_log_logcleanermanager_uncleanable_partitions_count{job="klamm-CompactionFailing-bad",instance="a"}', values: 1+0x45}
      - {series: 'kafka_log_logcleanermanager_uncleanable_partitions_count{job="klamm-CompactionFailing-good",instance="a"}', values: 0+0x45}
      # ProducesFailing
      - {series: 'kafka_server_brokertopicmetrics_failedproducerequests_total{job="klamm-ProducesFailing-bad",instance="a"}', values: 0+10x45}
      - {series: 'kafka_server_brokertopicmetrics_failedproducerequests_total{job="klamm-ProducesFailing-good",instance="a"}', values: 0+1x45}
      - {series: 'kafka_server_brokertopicmetrics_totalproducerequests_total{job="klamm-ProducesFailing-bad",instance="a"}', values: 0+100x45}
      - {series: 'kafka_server_brokertopicmetrics_totalproducerequests_total{job="klamm-ProducesFailing-good",instance="a"}', values: 0+100x45}
      # ProducesSlow
      - {series: 'kafka_network_requestmetrics_totaltimems{job="klamm-ProducesSlow-bad",instance="a",request="Produce",quantile="0.99"}', values: 1500+0x45}
      - {series: 'kafka_network_requestmetrics_totaltimems{job="klamm-ProducesSlow-good",instance="a",request="Produce",quantile="0.99"}', values: 20+0x45}
      - {series: 'kafka_network_requestmetrics_totaltimems{job="klamm-ProducesSlow-bad",instance="a",request="Fetch",quantile="0.99"}', values: 5000+0x45}
      - {series: 'kafka_network_requestmetrics_totaltimems{job="klamm-ProducesSlow-good",instance="a",request="Fetch",quantile="0.99"}', values: 5000+0x45}
      # ServerErrors
      - {series: 'kafka_network_requestmetrics_errors_total{job="klamm-ServerErrors-bad",instance="a",request="Produce",error="KAFKA_STORAGE_ERROR"}', values: 0+1x45}
      - {series: 'kafka_network_requestmetrics_errors_total{job="klamm-ServerErrors-good",instance="a",request="Produce",error="KAFKA_STORAGE_ERROR"}', values: 5+0x45}
      - {series: 'kafka_network_requestmetrics_errors_total{job="klamm-ServerErrors-bad",instance="a",request="Fetch",error="OFFSET_OUT_OF_RANGE"}', values: 0+1x45}
      - {series: 'kafka_network_requestmetrics_errors_total{job="klamm-ServerErrors-good",instance="a",request="Fetch",error="OFFSET_OUT_OF_RANGE"}', values: 0+1x45}
      # EventLoopSaturated
      - {series: 'klamm_event_loop_busy_seconds_total{job="klamm-EventLoopSaturated-bad",instance="a",loop="0"}', values: 0+58x45}
      - {series: 'klamm_event_loop_busy_seconds_total{job="klamm-EventLoopSaturated-good",instance="a",loop="0"}', values: 0+40x45}
      # MemoryBudgetUsedUp
      - {series: 'kafka_network_socketserver_memorypoolavailable{job="klamm-MemoryBudgetUsedUp-bad",instance="a"}', values: 0+0x45}
      - {series: 'kafka_network_socketserver_memorypoolavailable{job="klamm-MemoryBudgetUsedUp-good",instance="a"}', values: 4096+0x45}
      # ConnectionsRefused
      - {series: 'klamm_connections_refused_total{job="klamm-ConnectionsRefused-bad",instance="a"}', values: 0+1x45}
      - {series: 'klamm_connections_refused_total{job="klamm-ConnectionsRefused-good",instance="a"}', values: 7+0x45}
      # GroupStalled
      - {series: 'klamm_consumergroup_lag_seconds{job="klamm-GroupStalled-bad",instance="a",consumergroup="g",topic="t",partition="0"}', values: 0+60x45}
      - {series: 'klamm_consumergroup_lag_seconds{job="klamm-GroupStalled-good",instance="a",consumergroup="g",topic="t",partition="0"}', values: 600+0x45}
      - {series: 'kafka_consumergroup_current_offset{job="klamm-GroupStalled-bad",instance="a",consumergroup="g",topic="t",partition="0"}', values: 7+0x45}
      - {series: 'kafka_consumergroup_current_offset{job="klamm-GroupStalled-good",instance="a",consumergroup="g",topic="t",partition="0"}', values: 7+1x45}
      # GroupFallingBehind
      - {series: 'klamm_consumergroup_lag_seconds{job="klamm-GroupFallingBehind-bad",instance="a",consumergroup="g",topic="t",partition="0"}', values: 900+20x45}
      - {series: 'klamm_consumergroup_lag_seconds{job="klamm-GroupFallingBehind-good",instance="a",consumergroup="g",topic="t",partition="0"}', values: 9000-20x45}
      - {series: 'kafka_consumergroup_current_offset{job="klamm-GroupFallingBehind-bad",instance="a",consumergroup="g",topic="t",partition="0"}', values: 7+1x45}
      - {series: 'kafka_consumergroup_current_offset{job="klamm-GroupFallingBehind-good",instance="a",consumergroup="g",topic="t",partition="0"}', values: 7+1x45}
      # LagUnknown
      - {series: 'klamm_consumergroup_offsets_omitted{job="klamm-LagUnknown-bad",instance="a",reason="leader"}', values: 3+0x45}
      - {series: 'klamm_consumergroup_offsets_omitted{job="klamm-LagUnknown-good",instance="a",reason="leader"}', values: 0+0x45}
      - {series: 'klamm_consumergroup_offsets_omitted{job="klamm-LagUnknown-bad",instance="a",reason="timestamp"}', values: 3+0x45}
      - {series: 'klamm_consumergroup_offsets_omitted{job="klamm-LagUnknown-good",instance="a",reason="timestamp"}', values: 3+0x45}
      # CoordinatorLoading
      - {series: 'klamm_transaction_coordinator_partitions{job="klamm-CoordinatorLoading-bad",instance="a",state="loading"}', values: 1+0x45}
      - {series: 'klamm_transaction_coordinator_partitions{job="klamm-CoordinatorLoading-good",instance="a",state="loading"}', values: 0+0x45}
      - {series: 'klamm_transaction_coordinator_partitions{job="klamm-CoordinatorLoading-bad",instance="a",state="active"}', values: 9+0x45}
      - {series: 'klamm_transaction_coordinator_partitions{job="klamm-CoordinatorLoading-good",instance="a",state="active"}', values: 9+0x45}
      # DeadLettersDropped
      - {series: 'klamm_share_dead_letters_total{job="klamm-DeadLettersDropped-bad",instance="a",outcome="dropped"}', values: 0+1x45}
      - {series: 'klamm_share_dead_letters_total{job="klamm-DeadLettersDropped-good",instance="a",outcome="dropped"}', values: 2+0x45}
      - {series: 'klamm_share_dead_letters_total{job="klamm-DeadLettersDropped-bad",instance="a",outcome="written"}', values: 0+1x45}
      - {series: 'klamm_share_dead_letters_total{job="klamm-DeadLettersDropped-good",instance="a",outcome="written"}', values: 0+1x45}
      # MirrorFailing
      - {series: 'klamm_mirror_failing_partitions{job="klamm-MirrorFailing-bad",instance="a",mirror="old"}', values: 1+0x45}
      - {series: 'klamm_mirror_failing_partitions{job="klamm-MirrorFailing-good",instance="a",mirror="old"}', values: 0+0x42 1+0x3}
      # TransactionHanging
      - {series: 'klamm_partition_open_transaction_seconds{job="klamm-TransactionHanging-bad",instance="a",topic="t",partition="0"}', values: 15+60x45}
      - {series: 'klamm_partition_open_transaction_seconds{job="klamm-TransactionHanging-good",instance="a",topic="t",partition="0"}', values: 15+60x45}
      - {series: 'klamm_oldest_open_transaction_seconds{job="klamm-TransactionHanging-bad",instance="a"}', values: 2+0x45}
      - {series: 'klamm_oldest_open_transaction_seconds{job="klamm-TransactionHanging-good",instance="a"}', values: 0+60x45}
      # TransactionStuck
      - {series: 'klamm_oldest_open_transaction_seconds{job="klamm-TransactionStuck-bad",instance="a"}', values: 0+60x45}
      - {series: 'klamm_oldest_open_transaction_seconds{job="klamm-TransactionStuck-good",instance="a"}', values: 890+0x45}
      - {series: 'klamm_transaction_max_timeout_seconds{job="klamm-TransactionStuck-bad",instance="a"}', values: 900+0x45}
      - {series: 'klamm_transaction_max_timeout_seconds{job="klamm-TransactionStuck-good",instance="a"}', values: 900+0x45}
      # CertificateExpiring
      - {series: 'klamm_certificate_expiry_timestamp_seconds{job="klamm-CertificateExpiring-bad",instance="a",listener="SSL"}', values: 1000000+0x45}
      - {series: 'klamm_certificate_expiry_timestamp_seconds{job="klamm-CertificateExpiring-good",instance="a",listener="SSL"}', values: 2000000+0x45}
      # LoginsFailing
      - {series: 'kafka_server_socket_server_metrics_failed_authentication_total{job="klamm-LoginsFailing-bad",instance="a",listener="SSL"}', values: 0+100x45}
      - {series: 'kafka_server_socket_server_metrics_failed_authentication_total{job="klamm-LoginsFailing-good",instance="a",listener="SSL"}', values: 0+5x45}
      # AuditEventsDropped
      - {series: 'klamm_audit_events_dropped_total{job="klamm-AuditEventsDropped-bad",instance="a",sink="file",kind="login"}', values: 0+1x45}
      - {series: 'klamm_audit_events_dropped_total{job="klamm-AuditEventsDropped-good",instance="a",sink="file",kind="login"}', values: 4+0x45}
      # ObjectStoreUnreachable
      - {series: 'klamm_tier_reachable{job="klamm-ObjectStoreUnreachable-bad",instance="a"}', values: 0+0x45}
      - {series: 'klamm_tier_reachable{job="klamm-ObjectStoreUnreachable-good",instance="a"}', values: 1+0x45}
      # ObjectStoreErrors
      - {series: 'klamm_tier_errors_total{job="klamm-ObjectStoreErrors-bad",instance="a",operation="upload"}', values: 0+1x45}
      - {series: 'klamm_tier_errors_total{job="klamm-ObjectStoreErrors-good",instance="a",operation="upload"}', values: 4+0x45}
      # UploadsFallingBehind
      - {series: 'klamm_tier_upload_lag_bytes{job="klamm-UploadsFallingBehind-bad",instance="a",topic="t"}', values: 10+10x45}
      - {series: 'klamm_tier_upload_lag_bytes{job="klamm-UploadsFallingBehind-good",instance="a",topic="t"}', values: 9000-10x45}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KlammBrokerDown", alertstate="firing", job=~"klamm-BrokerDown-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-BrokerDown-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammNodeUnreachable", alertstate="firing", job=~"klamm-NodeUnreachable-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-NodeUnreachable-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammNodeNotReady", alertstate="firing", job=~"klamm-NodeNotReady-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-NodeNotReady-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammNodeStalled", alertstate="firing", job=~"klamm-NodeStalled-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-NodeStalled-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammNoActiveController", alertstate="firing", job=~"klamm-NoActiveController-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-NoActiveController-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammBrokerIsolated", alertstate="firing", job=~"klamm-BrokerIsolated-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-BrokerIsolated-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammVoterDown", alertstate="firing", job=~"klamm-VoterDown-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-VoterDown-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammControllerFlapping", alertstate="firing", job=~"klamm-ControllerFlapping-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ControllerFlapping-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammMetadataLagging", alertstate="firing", job=~"klamm-MetadataLagging-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-MetadataLagging-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammPartitionsOffline", alertstate="firing", job=~"klamm-PartitionsOffline-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-PartitionsOffline-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammUnderMinISR", alertstate="firing", job=~"klamm-UnderMinISR-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-UnderMinISR-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammUnderReplicated", alertstate="firing", job=~"klamm-UnderReplicated-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-UnderReplicated-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammISRFlapping", alertstate="firing", job=~"klamm-ISRFlapping-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ISRFlapping-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammUncleanElection", alertstate="firing", job=~"klamm-UncleanElection-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-UncleanElection-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammBalancingFails", alertstate="firing", job=~"klamm-BalancingFails-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-BalancingFails-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammDirectoryOffline", alertstate="firing", job=~"klamm-DirectoryOffline-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-DirectoryOffline-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammReplicasOffline", alertstate="firing", job=~"klamm-ReplicasOffline-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ReplicasOffline-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammDiskFull", alertstate="firing", job=~"klamm-DiskFull-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-DiskFull-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammDiskFilling", alertstate="firing", job=~"klamm-DiskFilling-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-DiskFilling-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammDiskFullSoon", alertstate="firing", job=~"klamm-DiskFullSoon-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-DiskFullSoon-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammReplicasDamaged", alertstate="firing", job=~"klamm-ReplicasDamaged-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ReplicasDamaged-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammCompactionFailing", alertstate="firing", job=~"klamm-CompactionFailing-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-CompactionFailing-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammProducesFailing", alertstate="firing", job=~"klamm-ProducesFailing-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ProducesFailing-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammProducesSlow", alertstate="firing", job=~"klamm-ProducesSlow-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ProducesSlow-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammServerErrors", alertstate="firing", job=~"klamm-ServerErrors-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ServerErrors-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammEventLoopSaturated", alertstate="firing", job=~"klamm-EventLoopSaturated-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-EventLoopSaturated-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammMemoryBudgetUsedUp", alertstate="firing", job=~"klamm-MemoryBudgetUsedUp-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-MemoryBudgetUsedUp-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammConnectionsRefused", alertstate="firing", job=~"klamm-ConnectionsRefused-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ConnectionsRefused-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammGroupStalled", alertstate="firing", job=~"klamm-GroupStalled-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-GroupStalled-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammGroupFallingBehind", alertstate="firing", job=~"klamm-GroupFallingBehind-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-GroupFallingBehind-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammLagUnknown", alertstate="firing", job=~"klamm-LagUnknown-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-LagUnknown-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammCoordinatorLoading", alertstate="firing", job=~"klamm-CoordinatorLoading-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-CoordinatorLoading-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammDeadLettersDropped", alertstate="firing", job=~"klamm-DeadLettersDropped-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-DeadLettersDropped-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammMirrorFailing", alertstate="firing", job=~"klamm-MirrorFailing-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-MirrorFailing-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammTransactionHanging", alertstate="firing", job=~"klamm-TransactionHanging-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-TransactionHanging-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammTransactionStuck", alertstate="firing", job=~"klamm-TransactionStuck-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-TransactionStuck-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammCertificateExpiring", alertstate="firing", job=~"klamm-CertificateExpiring-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-CertificateExpiring-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammLoginsFailing", alertstate="firing", job=~"klamm-LoginsFailing-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-LoginsFailing-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammAuditEventsDropped", alertstate="firing", job=~"klamm-AuditEventsDropped-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-AuditEventsDropped-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammObjectStoreUnreachable", alertstate="firing", job=~"klamm-ObjectStoreUnreachable-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ObjectStoreUnreachable-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammObjectStoreErrors", alertstate="firing", job=~"klamm-ObjectStoreErrors-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-ObjectStoreErrors-bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="KlammUploadsFallingBehind", alertstate="firing", job=~"klamm-UploadsFallingBehind-.*"})
        eval_time: 45m
        exp_samples: [{labels: '{job="klamm-UploadsFallingBehind-bad"}', value: 1}]

  - name: A quick restart, a failed directory's missing size and a Kafka beside us are no alarms
    interval: 15s
    input_series:
      - {series: 'up{job="klamm",instance="a"}', values: 1 0 0 0 1+0x20}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm",instance="b"}', values: 1+0x24}
      - {series: 'klamm_broker_fenced{job="klamm",instance="b",broker="1"}', values: 0 1 1 1 0+0x20}
      - {series: 'klamm_log_directory_free_bytes{job="klamm",instance="b",logDirectory="/a"}', values: 0+0x24}
      - {series: 'klamm_log_directory_size_bytes{job="klamm",instance="b",logDirectory="/a"}', values: 0+0x24}
      - {series: 'klamm_log_directory_min_free_bytes{job="klamm",instance="b",logDirectory="/a"}', values: 9+0x24}
      - {series: 'kafka_server_replicamanager_underminisrpartitioncount{job="kafka",instance="c"}', values: 5+0x24}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[6m])', eval_time: 6m, exp_samples: []}

  - name: Controllers that are all dead, or gone from the targets, are no active controller
    interval: 1m
    input_series:
      - {series: 'up{job="klamm-dead",instance="a"}', values: 1 0x9}
      - {series: 'up{job="klamm-gone",instance="a"}', values: 1 stale}
      - {series: 'up{job="klamm-sound",instance="a"}', values: 1x10}
      - {series: 'up{job="klamm-sound",instance="b"}', values: 1 0x9}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm-dead",instance="a"}', values: 1 stale}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm-gone",instance="a"}', values: 1 stale}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{job="klamm-sound",instance="a"}', values: 1x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KlammNoActiveController", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="klamm-dead"}', value: 1}, {labels: '{job="klamm-gone"}', value: 1}]
