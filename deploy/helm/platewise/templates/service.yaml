apiVersion: v1
kind: Service
metadata:
  {{- include "platewise.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "platewise.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 8000, targetPort: http, appProtocol: http }
    - { name: grpc, port: 8001, targetPort: grpc, appProtocol: kubernetes.io/h2c }
    - { name: metrics, port: 8002, targetPort: metrics }
