# Example rules for Prometheus. Suit the lags' thresholds to your traffic.
#
# In a cluster, scrape every node. Only the leader exports the metrics of transactions, workflows, groups, databases and
# space, so their alerts move to another instance at a failover. Add a rule on `up` for nodes that do not answer at all.
groups:
  - name: halfmq
    rules:
      - alert: HalfMQTransactionsStuck
        expr: halfmq_transactions_stuck > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} transactions are undecided. Start their producers, or see: halfmq txn list --stuck"
      - alert: HalfMQWorkflowsStuck
        expr: halfmq_workflows_stuck > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} workflows need a person. See: halfmq workflow list --stuck"
      - alert: HalfMQVerdictConflict
        # On a new leader the series may begin above zero, which increase() does not count.
        expr: >-
          increase(halfmq_verdict_conflicts_total[15m]) > 0
          or (halfmq_verdict_conflicts_total > 0 unless halfmq_verdict_conflicts_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: "A database and its messages may disagree. Search the broker's log for: verdict conflict"
      - alert: HalfMQLogDamaged
        expr: halfmq_log_damaged == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            Damaged messages are withheld. In a cluster, start the other nodes.
            Stop a single broker, and run: halfmq-broker repair
      - alert: HalfMQDiskSuspect
        expr: increase(halfmq_damaged_reads_total[1d]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found damage in its log. Check its disk"
      - alert: HalfMQDiverged
        expr: halfmq_cluster_diverged == 1
        labels: {severity: critical}
        annotations:
          summary: "The state of {{ $labels.instance }} differs from the leader's. See: halfmq cluster status"
      - alert: HalfMQHeld
        expr: halfmq_held == 1
        labels: {severity: critical}
        annotations:
          summary: "The broker has been restored, and does nothing until it is resumed. See: halfmq losses"
      - alert: HalfMQFiltersDiffer
        expr: halfmq_filter_mismatches > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A group's consumers want different tags. Search the broker's log for: different filters"
      - alert: HalfMQGroupLagging
        expr: halfmq_group_lag_messages > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value }} messages behind in {{ $labels.topic }}"
      - alert: HalfMQGroupStalled
        expr: halfmq_group_oldest_unacknowledged_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            A message of {{ $labels.topic }} has been unacknowledged for {{ $value | humanizeDuration }}.
            To see who holds it: halfmq group show {{ $labels.group }}
      - alert: HalfMQDeadLetters
        expr: halfmq_group_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: "See: halfmq dead-letter list {{ $labels.group }}"
      - alert: HalfMQDatabaseOutOfStep
        expr: halfmq_databases_out_of_step > 0
        labels: {severity: critical}
        annotations:
          summary: "A database or the broker is a copy, or has gone back. See: halfmq database list"
      - alert: HalfMQSpaceShort
        expr: halfmq_space_short == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The disk or the quota is running out. The broker's log says what holds the space"
      - alert: HalfMQSpaceFull
        expr: halfmq_space_full == 1
        labels: {severity: critical}
        annotations:
          summary: "New messages are refused for lack of space"
      - alert: HalfMQCertificateExpires
        expr: (halfmq_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 14 days. Replace its files, and send SIGHUP"
      - alert: HalfMQReloadFailed
        expr: halfmq_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} still has its old users and certificate. See: halfmq-broker check-config"
      - alert: HalfMQNoLeader
        expr: halfmq_cluster_has_leader == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no leader, and serves no clients. See: halfmq cluster status"
      - alert: HalfMQNoSpareNode
        expr: halfmq_cluster_spare_nodes < 1 and halfmq_cluster_nodes > 1 and halfmq_cluster_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The loss of one more node would stop the cluster. See: halfmq cluster status"
      - alert: HalfMQFollowerLagging
        expr: halfmq_cluster_peer_lag_bytes > 256 * 1024 * 1024 and ignoring (peer) halfmq_cluster_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.peer }} is {{ $value | humanize1024 }}B behind. Check its disk and its network"
      - alert: HalfMQFrequentElections
        # A rolling restart causes up to one election for each node.
        expr: changes(halfmq_cluster_term[15m]) > 5 and halfmq_cluster_nodes > 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has seen {{ $value }} elections in 15 minutes. Check the disks and the network"
