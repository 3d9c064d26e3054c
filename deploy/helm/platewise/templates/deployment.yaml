{{- $ready := printf "/v2/models/%s/ready" (first .Values.models) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "platewise.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  progressDeadlineSeconds: {{ mul 60 (add .Values.engines.buildMinutes 15) }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "platewise.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "platewise.selector" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # They would set variables named PLATEWISE_*.
      enableServiceLinks: false
      # After the drain, Triton has 30 s to finish the requests that it holds.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 45 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: triton
          image: {{ required "Set image.repository to where you pushed the image." .Values.image.repository }}:{{ include "platewise.tag" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- range .Values.models }}
            - {{ printf "--model=%s" . | quote }}
            {{- end }}
          {{- with .Values.operatorKeySecret }}
          env:
            - name: PLATEWISE_OPERATOR_KEY
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: key }
          {{- end }}
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          startupProbe:
            httpGet: { path: {{ $ready }}, port: http }
            periodSeconds: 5
            failureThreshold: {{ mul 12 .Values.engines.buildMinutes }}
          # Not /v2/health/ready, which fails on every replica at once while a version loads.
          readinessProbe:
            httpGet: { path: {{ $ready }}, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          # Patient, because `platewise serve` restarts Triton itself when a step dies.
          livenessProbe:
            httpGet: { path: /v2/health/live, port: http }
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 8
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ quote .Values.drainSeconds }}]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # A folder for each image, so that an upgrade leaves the running pods' engines alone.
            - { name: engines, mountPath: /engines, subPath: {{ include "platewise.tag" . | quote }} }
            - { name: shm, mountPath: /dev/shm }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: engines
          {{- with .Values.engines.existingClaim }}
          persistentVolumeClaim: { claimName: {{ quote . }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: shm
          emptyDir: { medium: Memory, sizeLimit: {{ .Values.sharedMemory }} }
        - name: tmp
          emptyDir: {}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "platewise.selector" . | nindent 14 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
