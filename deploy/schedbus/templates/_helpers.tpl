{{/*
Templates return text, so lists and maps come back as JSON, and a false as nothing.
After `helm upgrade --reuse-values`, a value that 0.1.0 lacked is missing, not at its default.
*/}}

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
{{- $ := first . }}
{{- $defaults := dict "app.kubernetes.io/version" $.Chart.AppVersion "app.kubernetes.io/managed-by" $.Release.Service }}
{{- merge (include "schedbus.selector" . | fromYaml) $defaults ($.Values.commonLabels | default dict) | toYaml }}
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

{{- define "schedbus.image" -}}
{{- $image := .Values.image }}
{{- $tag := $image.tag | default (ternary .Chart.AppVersion "" (empty $image.digest)) }}
{{- $image.repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Takes (list $ OWN_VALUES NAME), and gives the shared list of that name and then the own one. */}}
{{- define "schedbus.extras" -}}
{{- $name := last . }}
{{- concat (get (first .).Values $name | default list) (get (index . 1) $name | default list) | default list | toJson }}
{{- end }}

{{/* What every pod has in its spec. Takes (list $ OWN_VALUES DEFAULTS). */}}
{{- define "schedbus.podSpec" -}}
{{- $ := first . }}
{{- $own := index . 1 }}
{{- $defaults := last . -}}
# A Service named schedbus-x would set SCHEDBUS_X_* variables, which is where settings live.
enableServiceLinks: false
securityContext:
  {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- mergeOverwrite $restricted ($.Values.pods.securityContext | default dict) | toYaml | nindent 2 }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
{{- with dig $field (get $.Values.pods $field | default (get $defaults $field)) $own }}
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
