{{/* Templates return text, so lists and maps come back as JSON, and a false as nothing. */}}

{{- define "schedbus.name" -}}
{{ ternary .Release.Name (printf "%s-schedbus" .Release.Name) (contains "schedbus" .Release.Name) | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "schedbus.releaseSelector" -}}
app.kubernetes.io/name: schedbus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* This and the next two take (list $ COMPONENT). */}}
{{- define "schedbus.selector" -}}
{{ include "schedbus.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "schedbus.labels" -}}
{{- $ := first . -}}
{{ include "schedbus.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "schedbus.metadata" -}}
{{- $ := first . -}}
name: {{ include "schedbus.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "schedbus.labels" . | nindent 2 }}
{{- end }}

{{- define "schedbus.services" -}}
{{- $services := list }}
{{- if .Values.watcher.enabled }}{{ $services = append $services "watcher" }}{{ end }}
{{- if .Values.cache.enabled }}{{ $services = append $services "cache" }}{{ end }}
{{- if .Values.controllers }}{{ $services = append $services "reconciler" }}{{ end }}
{{- toJson $services }}
{{- end }}

{{/* The built-in kinds that were chosen, and those that the chosen controllers read. */}}
{{- define "schedbus.kinds" -}}
{{- $known := .Files.Get "files/kinds.yaml" | fromYaml }}
{{- $kinds := list }}
{{- range .Values.kinds }}
{{- if not (or (eq . "estimates") (hasKey $known.kinds .)) }}
{{- fail (printf "kinds: %q is not one of estimates, %s" . (keys $known.kinds | sortAlpha | join ", ")) }}
{{- end }}
{{- $kinds = concat $kinds (ternary $known.estimates (list .) (eq . "estimates")) }}
{{- end }}
{{- $controllers := (.Files.Get "files/access.yaml" | fromYaml).controllers }}
{{- range .Values.controllers }}
{{- $kinds = concat $kinds (dig . "kinds" list $controllers) }}
{{- end }}
{{- uniq $kinds | toJson }}
{{- end }}

{{/* Which of nats and redis the chart runs by itself. */}}
{{- define "schedbus.trials" -}}
{{- $trials := list }}
{{- if not (or .Values.nats.url .Values.nats.urlSecret) }}
{{- $trials = append $trials "nats" }}
{{- end }}
{{- if and (or .Values.cache.enabled .Values.controllers) (not (or .Values.redis.url .Values.redis.urlSecret)) }}
{{- $trials = append $trials "redis" }}
{{- end }}
{{- toJson $trials }}
{{- end }}

{{/* Takes (list $ SERVICE). */}}
{{- define "schedbus.callsApiServer" -}}
{{- $karmada := (first .).Values.karmada }}
{{- if or (ne (last .) "cache") (and $karmada.enabled $karmada.descheduler) }}true{{ end }}
{{- end }}

{{/* What every pod has in its spec. */}}
{{- define "schedbus.podSpec" -}}
# A Service named schedbus-x would set SCHEDBUS_X_* variables, which is where settings live.
enableServiceLinks: false
securityContext:
  {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- mergeOverwrite $restricted (.Values.pods.securityContext | default dict) | toYaml | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values.pods $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "schedbus.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
