# Examples: fit the thresholds to your traffic. They expect the scrape job to be named `neuralcb`.
# Every replica reports the same facts about a policy, so those take `max`, while counts of requests take `sum`.
groups:
  - name: neuralcb
    rules:
      - alert: NeuralcbDown
        expr: absent(up{job="neuralcb"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica can be scraped. The service is down, or the scraper's key is refused.

      - alert: NeuralcbDatabaseAway
        expr: neuralcb_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database. Do not restart it: it decides from memory."

      - alert: NeuralcbRequestsFail
        expr: |
          sum by (route) (rate(neuralcb_request_seconds_count{status=~"5.."}[5m]))
            / sum by (route) (rate(neuralcb_request_seconds_count[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of requests to {{ $labels.route }} fail. See request_failed and database_unavailable in the log."

      - alert: NeuralcbDecisionsSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(neuralcb_request_seconds_bucket{route=~".*/decide"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One decision in a hundred takes over 100 ms. Add processes or replicas.

      - alert: NeuralcbTrainingFailed
        expr: max by (policy) (neuralcb_training_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.policy }} failed. Its status has the reason."

      - alert: NeuralcbTrainingLate
        expr: max by (policy) (neuralcb_training_lag_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.policy }} has been due or running for half an hour. Workers are down, or too few."

      # A worker that dies and starts over, as for want of memory, resets the lag in seconds and records no failure.
      - alert: NeuralcbTrainingNeverEnds
        expr: |
          max by (policy) (neuralcb_training_lag_records) > 0
            and changes(max by (policy) (neuralcb_records - neuralcb_training_lag_records)[10m:1m]) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "No run of {{ $labels.policy }} has finished for an hour, though records wait. Look at the workers' memory."

      - alert: NeuralcbModelDamaged
        expr: max by (policy) (neuralcb_model_damaged) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The live model of {{ $labels.policy }} cannot be loaded. Pin another version, or train again."

      - alert: NeuralcbDecisionsUnsupported
        expr: |
          sum by (policy) (rate(neuralcb_unsupported_decisions_total[30m]))
            / sum by (policy) (rate(neuralcb_decisions_total[30m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the decisions of {{ $labels.policy }} rest on no evidence. Upload a recent log."

      - alert: NeuralcbDecisionsWarned
        expr: |
          sum by (policy) (rate(neuralcb_warned_decisions_total[30m]))
            / sum by (policy) (rate(neuralcb_decisions_total[30m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the decisions of {{ $labels.policy }} carry warnings. A caller may have renamed a feature."

      - alert: NeuralcbDrift
        expr: max by (policy) (neuralcb_drift) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The newest records of {{ $labels.policy }} contradict the older ones. Its status says since when."

      - alert: NeuralcbModelLosing
        expr: max by (policy) (neuralcb_trial_losing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The model of {{ $labels.policy }} earns less than its control group. Pin another version, or raise control_share."

      - alert: NeuralcbTrialMismatched
        expr: max by (policy) (neuralcb_trial_mismatched) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The groups of the trial of {{ $labels.policy }} do not fit its share. A caller may track only some decisions."
