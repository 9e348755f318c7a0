# Example rules for Prometheus. Suit the lag's threshold to your traffic.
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
        expr: increase(halfmq_verdict_conflicts_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A database and its messages may disagree. Search the broker's log for: verdict conflict"
      - alert: HalfMQLogDamaged
        expr: halfmq_damaged_reads_total > 0
        labels: {severity: critical}
        annotations:
          summary: "Damaged messages are withheld. Stop the broker, and run: halfmq-broker repair"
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
