{{- define "schedbus.monitoringMetadata" -}}
{{- $metadata := include "schedbus.metadata" . | fromYaml }}
{{- $_ := merge $metadata.labels (first .).Values.monitoring.labels }}
{{- toYaml $metadata }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "schedbus.metadata" (list $ "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  # The trial's servers match too, but have no port of this name.
  selector:
    {{- include "schedbus.releaseSelector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "schedbus.monitoringMetadata" (list $ "metrics") | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "schedbus.selector" (list $ "metrics") | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: 30s}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "schedbus.monitoringMetadata" (list $ "alerts") | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $metadata := include "schedbus.monitoringMetadata" (list $ "dashboard") | fromYaml }}
  {{- merge $metadata (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  schedbus.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
