{{- if .Values.karmada.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: karmada-scheduler-estimator-{{ .Values.clusterName }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "schedbus.labels" (list $ "cache") | nindent 4 }}
spec:
  selector:
    {{- include "schedbus.selector" (list $ "cache") | nindent 4 }}
  ports:
    - {name: grpc, port: 10352, targetPort: grpc}
{{- end }}
