# promtool test rules alerts.test.yaml.
rule_files: [alerts.yaml]
tests:
  - name: a drain alerts after an hour, and no longer once it has ended
    interval: 1m
    input_series:
      - {series: 'machine_refresh_drain_seconds{job="j",pod="a"}', values: 0+60x70 0+0x20}
      - {series: 'machine_refresh_drain_seconds{job="j",pod="b"}', values: 0+0x90}
    alert_rule_test:
      - {alertname: MachineRefreshDrainStuck, eval_time: 59m}
      - alertname: MachineRefreshDrainStuck
        eval_time: 62m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: A replaced Machine has been draining for over an hour.
              runbook: docs/troubleshooting.md#machinerefreshdrainstuck
      - {alertname: MachineRefreshDrainStuck, eval_time: 80m}

  - name: pauses in a row that each use the default timeout do not alert
    interval: 1m
    input_series:
      - {series: 'machine_refresh_pool_paused_seconds{job="j"}', values: 0+60x21 0+60x21 0+60x21}
    alert_rule_test:
      - {alertname: MachineRefreshPoolPausedTooLong, eval_time: 43m}
      - {alertname: MachineRefreshPoolPausedTooLong, eval_time: 65m}

  - name: a long pause alerts, also in the gap between two leaders
    interval: 1m
    input_series:
      - {series: 'machine_refresh_pool_paused_seconds{job="j",pod="a"}', values: 0+60x35 stale}
      - {series: 'machine_refresh_pool_paused_seconds{job="j",pod="b"}', values: 0+0x37 2280+60x10}
    alert_rule_test:
      - alertname: MachineRefreshPoolPausedTooLong
        eval_time: 37m
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations:
              summary: A refresh has kept a pool paused for over 30 minutes.
              runbook: docs/troubleshooting.md#machinerefreshpoolpausedtoolong

  - name: exhausted attempts alert until they are retried
    interval: 1m
    input_series:
      - {series: 'machine_refresh_attempts_exhausted{job="j"}', values: 0+0x4 2x60 0+0x20}
    alert_rule_test:
      - {alertname: MachineRefreshAttemptsExhausted, eval_time: 4m}
      - alertname: MachineRefreshAttemptsExhausted
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: Every attempt has failed for 2 Machine(s).
              runbook: docs/troubleshooting.md#machinerefreshattemptsexhausted
      - {alertname: MachineRefreshAttemptsExhausted, eval_time: 75m}

  - name: a drain that was taken back alerts until it is retried
    interval: 1m
    input_series:
      - {series: 'machine_refresh_drains_taken_back{job="j"}', values: 0+0x4 1x10 0+0x20}
    alert_rule_test:
      - {alertname: MachineRefreshDrainTakenBack, eval_time: 4m}
      - alertname: MachineRefreshDrainTakenBack
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: The pods of 1 Machine(s) did not run elsewhere.
              runbook: docs/troubleshooting.md#machinerefreshdraintakenback
      - {alertname: MachineRefreshDrainTakenBack, eval_time: 25m}

  - name: a brake that lasts alerts, and a short one or a closed window does not
    interval: 1m
    input_series:
      - {series: 'machine_refresh_blocked{job="j",reason="ZoneUnhealthy"}', values: 3x30}
      - {series: 'machine_refresh_blocked{job="j",reason="ContactLost"}', values: 1x10 0+0x20}
      - {series: 'machine_refresh_blocked{job="j",reason="OutsideWindow"}', values: 50x30}
    alert_rule_test:
      - {alertname: MachineRefreshBrakeHolding, eval_time: 14m}
      - alertname: MachineRefreshBrakeHolding
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: j, reason: ZoneUnhealthy, severity: warning}
            exp_annotations:
              summary: The brake ZoneUnhealthy has held refreshes back for 15 minutes.
              runbook: docs/troubleshooting.md#machinerefreshbrakeholding

  - name: a pool that is held by an unhealthy replacement alerts
    interval: 1m
    input_series:
      - {series: 'machine_refresh_blocked{job="j",reason="ReplacementUnhealthy"}', values: 1x30}
    alert_rule_test:
      - alertname: MachineRefreshBrakeHolding
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: j, reason: ReplacementUnhealthy, severity: warning}
            exp_annotations:
              summary: The brake ReplacementUnhealthy has held refreshes back for 15 minutes.
              runbook: docs/troubleshooting.md#machinerefreshbrakeholding

  - name: slowed repairs alert at once, and through the time between two of them
    interval: 1m
    input_series:
      - {series: 'machine_refresh_blocked{job="j",reason="RepairsSlowed"}', values: 0+0x4 1x10 0+0x100}
    alert_rule_test:
      - {alertname: MachineRefreshRepairsSlowed, eval_time: 4m}
      - alertname: MachineRefreshRepairsSlowed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: 1 repair(s) are slowed down, since new Machines keep failing.
              runbook: docs/troubleshooting.md#machinerefreshrepairsslowed
      - {alertname: MachineRefreshRepairsSlowed, eval_time: 90m}

  - name: a sick Machine that waits for a person alerts, unless the stop soon passes
    interval: 1m
    input_series:
      - {series: 'machine_refresh_repairs_stopped{job="j",reason="LocalVolume"}', values: 2x10 0+0x20}
      - {series: 'machine_refresh_repairs_stopped{job="j",reason="WorkloadUnreachable"}', values: 1x2 0+0x20}
    alert_rule_test:
      - {alertname: MachineRefreshRepairWaitsForAPerson, eval_time: 4m}
      - alertname: MachineRefreshRepairWaitsForAPerson
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: j, reason: LocalVolume, severity: critical}
            exp_annotations:
              summary: 2 sick Machine(s) cannot be repaired until someone acts on LocalVolume.
              runbook: docs/troubleshooting.md#machinerefreshrepairwaitsforaperson
      - {alertname: MachineRefreshRepairWaitsForAPerson, eval_time: 20m}

  - name: an instance alerts when its replicas all stand by or are all gone, and not for a handover
    interval: 1m
    input_series:
      - {series: 'machine_refresh_leader{job="handover",pod="a"}', values: 1x4 stale}
      - {series: 'machine_refresh_leader{job="handover",pod="b"}', values: 0+0x6 1x20}
      - {series: 'machine_refresh_leader{job="standing-by"}', values: 1x4 0+0x20}
      - {series: 'machine_refresh_leader{job="gone"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: MachineRefreshNoLeader, eval_time: 14m}
      - alertname: MachineRefreshNoLeader
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: standing-by, severity: critical}
            exp_annotations: &no-leader
              summary: No replica of machine-refresh has been the leader for 10 minutes.
              runbook: docs/troubleshooting.md#machinerefreshnoleader
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: *no-leader

  - name: an abandoned repair alerts after 5 minutes, until it is taken up
    interval: 1m
    input_series:
      - {series: 'machine_refresh_repairs_abandoned{job="j"}', values: 2+0x10 0+0x20}
    alert_rule_test:
      - {alertname: MachineRefreshRepairAbandoned, eval_time: 4m}
      - alertname: MachineRefreshRepairAbandoned
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations:
              summary: 2 sick Machine(s) will not be repaired, since their refresh has ended or was deleted.
              runbook: docs/troubleshooting.md#machinerefreshrepairabandoned
      - {alertname: MachineRefreshRepairAbandoned, eval_time: 20m}

  - name: a kept VM alerts after 3 days, until it is discarded
    interval: 1m
    input_series:
      - {series: 'machine_refresh_machines_kept{job="j"}', values: 1+0x4330 0+0x30}
    alert_rule_test:
      - {alertname: MachineRefreshMachineKept, eval_time: 71h}
      - alertname: MachineRefreshMachineKept
        eval_time: 72h5m
        exp_alerts:
          - exp_labels: {job: j, severity: info}
            exp_annotations:
              summary: 1 VM(s) are kept, and at least one has been at all times for 3 days.
              runbook: docs/troubleshooting.md#machinerefreshmachinekept
      - {alertname: MachineRefreshMachineKept, eval_time: 72h30m}

  - name: a campaign alerts on a fault, and not on a wait that its user has asked for
    interval: 1m
    input_series:
      - {series: 'machine_refresh_campaigns{job="j",reason="TooManyFailures"}', values: 1+0x20 0+0x20}
      - {series: 'machine_refresh_campaigns{job="j",reason="Approval"}', values: 1+0x40}
      - {series: 'machine_refresh_campaigns{job="j",reason="QueryFiring"}', values: 1+0x40}
    alert_rule_test:
      - {alertname: MachineRefreshCampaignStopped, eval_time: 14m}
      - alertname: MachineRefreshCampaignStopped
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: j, reason: TooManyFailures, severity: warning}
            exp_annotations:
              summary: 1 campaign(s) have stood still on TooManyFailures for 15 minutes.
              runbook: docs/troubleshooting.md#machinerefreshcampaignstopped
      - {alertname: MachineRefreshCampaignStopped, eval_time: 30m}
