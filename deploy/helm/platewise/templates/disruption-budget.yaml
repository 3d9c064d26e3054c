apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "platewise.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "platewise.selector" . | nindent 6 }}
