{{- if .Values.monitoring.enabled }}
{{- $metadata := merge (include "platewise.metadata" . | fromYaml) (dict "labels" .Values.monitoring.labels) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "platewise.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.monitoring.interval }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "rules.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
