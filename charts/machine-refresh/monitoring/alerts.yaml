# Only the leader reports the fleet. `max by (job)` keeps an alert firing when another replica takes over,
# and `keep_firing_for` bridges the gap between the two.
groups:
  - name: machine-refresh
    rules:
      - alert: MachineRefreshDrainStuck
        expr: max by (job) (machine_refresh_drain_seconds) > 3600
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: A replaced Machine has been draining for over an hour.
          runbook: docs/troubleshooting.md#machinerefreshdrainstuck
      - alert: MachineRefreshPoolPausedTooLong
        expr: max by (job) (machine_refresh_pool_paused_seconds) > 1800
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A refresh has kept a pool paused for over 30 minutes.
          runbook: docs/troubleshooting.md#machinerefreshpoolpausedtoolong
      - alert: MachineRefreshAttemptsExhausted
        expr: max by (job) (machine_refresh_attempts_exhausted) > 0
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: Every attempt has failed for {{ $value }} Machine(s).
          runbook: docs/troubleshooting.md#machinerefreshattemptsexhausted
      - alert: MachineRefreshDrainTakenBack
        expr: max by (job) (machine_refresh_drains_taken_back) > 0
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: The pods of {{ $value }} Machine(s) did not run elsewhere.
          runbook: docs/troubleshooting.md#machinerefreshdraintakenback
      - alert: MachineRefreshBrakeHolding
        expr: >-
          max by (job, reason) (machine_refresh_blocked{reason=~"PoolHeld|ReplacementUnhealthy|ContactLost|ClusterUnhealthy|ZoneUnhealthy|OtherZoneDown|HealthCheckHalted"})
          > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: The brake {{ $labels.reason }} has held refreshes back for 15 minutes.
          runbook: docs/troubleshooting.md#machinerefreshbrakeholding
      - alert: MachineRefreshRepairWaitsForAPerson
        expr: max by (job, reason) (machine_refresh_repairs_stopped) > 0
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} sick Machine(s) cannot be repaired until someone acts on {{ $labels.reason }}."
          runbook: docs/troubleshooting.md#machinerefreshrepairwaitsforaperson
      - alert: MachineRefreshRepairsSlowed
        expr: max by (job) (machine_refresh_blocked{reason=~"RepairsSlowed"}) > 0
        # Nothing waits while the next new Machine boots and falls sick.
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} repair(s) are slowed down, since new Machines keep failing."
          runbook: docs/troubleshooting.md#machinerefreshrepairsslowed
      - alert: MachineRefreshRepairAbandoned
        expr: max by (job) (machine_refresh_repairs_abandoned) > 0
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} sick Machine(s) will not be repaired, since their refresh has ended or was deleted."
          runbook: docs/troubleshooting.md#machinerefreshrepairabandoned
      - alert: MachineRefreshMachineKept
        expr: max by (job) (machine_refresh_machines_kept) > 0
        for: 3d
        keep_firing_for: 5m
        labels:
          severity: info
        annotations:
          summary: "{{ $value }} VM(s) are kept, and at least one has been at all times for 3 days."
          runbook: docs/troubleshooting.md#machinerefreshmachinekept
      - alert: MachineRefreshCampaignStopped
        expr: >-
          max by (job, reason) (machine_refresh_campaigns{reason=~"TooManyFailures|ReplacementUnhealthy|QueryFailed|ClusterUnreadable|SpecInvalid|WriteFailed"})
          > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} campaign(s) have stood still on {{ $labels.reason }} for 15 minutes."
          runbook: docs/troubleshooting.md#machinerefreshcampaignstopped
      - alert: MachineRefreshNoLeader
        # A job whose pods are all down has no series, so one that reported in the last day counts as 0.
        expr: >-
          (max by (job) (machine_refresh_leader) or 0 * max by (job) (max_over_time(machine_refresh_leader[1d])))
          == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No replica of machine-refresh has been the leader for 10 minutes.
          runbook: docs/troubleshooting.md#machinerefreshnoleader
