# Values for the prometheus-adapter chart. They hand the queue time to Kubernetes' autoscaler.
rules:
  custom:
    - seriesQuery: 'platewise:queue_seconds{namespace!="",pod!=""}'
      resources:
        overrides:
          namespace: { resource: namespace }
          pod: { resource: pod }
      name:
        as: platewise_queue_seconds
      metricsQuery: max by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
