{{- define "platewise.name" -}}
{{- ternary .Release.Name (printf "%s-platewise" .Release.Name) (contains "platewise" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "platewise.tag" -}}
{{- .Values.image.tag | default .Chart.AppVersion | toString -}}
{{- end -}}

{{- define "platewise.selector" -}}
app.kubernetes.io/name: platewise
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{- define "platewise.metadata" -}}
name: {{ include "platewise.name" . }}
labels:
  {{- include "platewise.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
