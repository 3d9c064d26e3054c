image:
  # Where you pushed the image that deploy/Dockerfile builds. There is no public one.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The ensembles to serve, of those that the image holds. Readiness follows the first.
models: [analyze]

# Ignored when autoscaling is on.
replicas: 2

resources:
  # Photos are decoded on the CPU, which is what limits a GPU. See docs/capacity.md.
  requests: { cpu: "6", memory: 8Gi }
  limits: { memory: 8Gi, nvidia.com/gpu: 1 }
# Photos reach the Python steps through /dev/shm, which counts against the memory limit.
sharedMemory: 2Gi

engines:
  # A ReadWriteMany claim, so that new pods reuse the engines. All its pods need one GPU model.
  # Without it each pod builds its own, and keeps them over its container's restarts.
  existingClaim: ""
  # How long a first start may take.
  buildMinutes: 30

# A Secret whose `key` opens the model control, shared memory, logging and trace endpoints.
# Without it they are closed to everyone.
operatorKeySecret: ""

# How long a stopping pod goes on taking requests while it is removed from the Service.
drainSeconds: 10

# A ServiceMonitor and a PrometheusRule. They need the Prometheus operator.
monitoring:
  enabled: false
  interval: 15s
  # What your Prometheus selects them by, such as `release: kube-prometheus-stack`.
  labels: {}

# Needs monitoring, and prometheus-adapter with deploy/helm/prometheus-adapter.yaml.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  queueMilliseconds: 30

nodeSelector: {}
affinity: {}
tolerations:
  - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
