{{- if .Values.autoscaling.enabled }}
{{- if not .Values.monitoring.enabled }}
{{- fail "Autoscaling reads the queue time from Prometheus. Set monitoring.enabled too." }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "platewise.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "platewise.name" . }}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: { name: platewise_queue_seconds }
        target: { type: AverageValue, averageValue: {{ .Values.autoscaling.queueMilliseconds }}m }
  # Queue time is not proportional to load: it is near zero until saturation, and then leaps.
  # Unbounded steps would swing between the fewest replicas and the most.
  behavior:
    scaleUp:
      policies:
        - { type: Percent, value: 50, periodSeconds: 120 }
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Pods, value: 1, periodSeconds: 300 }
{{- end }}
