# Prometheus rules, for the chart and for Compose.
groups:
  - name: platewise
    rules:
      # The mean time that a request waits, over all its steps. Each passes preprocessing once.
      - record: platewise:queue_seconds
        expr: |
          sum without (model, version) (
            rate(nv_inference_queue_duration_us{model=~".+_(admit|preprocess|backbone|text|heads|report)"}[1m])
          ) / 1e6
          / clamp_min(
            sum without (model, version) (rate(nv_inference_request_success{model=~".+_preprocess"}[1m])),
            0.01
          )
      - record: platewise:answers_per_second
        expr: |
          sum without (model, version) (rate(nv_inference_count{model=~".+_report"}[1m]))
