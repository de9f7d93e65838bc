{{/* Both tables in files/, with the ConfigMaps where the settings say that they are. */}}
{{- define "schedbus.access" -}}
{{- $access := print (.Files.Get "files/access.yaml") (.Files.Get "files/kinds.yaml") }}
{{- with get .Values.settings "colocation-config" }}
{{- $access = replace "namespace: koordinator-system" (print "namespace: " (dir . | quote)) $access }}
{{- $access = replace "[slo-controller-config]" (base . | list | toJson) $access }}
{{- end }}
{{- with get .Values.settings "volcano-config" }}
{{- $access = replace "namespace: volcano-system" (print "namespace: " (dir . | quote)) $access }}
{{- $access = replace "[volcano-scheduler-configmap]" (base . | list | toJson) $access }}
{{- end }}
{{- $access }}
{{- end }}

{{- define "schedbus.rules.watcher" -}}
{{- $access := include "schedbus.access" . | fromYaml }}
{{- $rules := list $access.identity }}
{{- $verbs := list "list" "watch" }}
{{- range include "schedbus.kinds" . | fromJsonArray }}
{{- $rules = append $rules (set (get $access.kinds .) "verbs" $verbs) }}
{{- end }}
{{- range .Values.customKinds }}
{{- $rules = append $rules (dict "apiGroups" (list .apiGroup) "resources" (list .resource) "verbs" $verbs) }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{- define "schedbus.rules.cache" -}}
{{- $access := include "schedbus.access" . | fromYaml }}
{{- prepend $access.descheduler $access.identity | toJson }}
{{- end }}

{{- define "schedbus.rules.reconciler" -}}
{{- $access := include "schedbus.access" . | fromYaml }}
{{- $wanted := prepend .Values.rbac.reconcilerRules $access.identity }}
{{- range .Values.controllers }}
{{- $wanted = concat $wanted (dig . "rules" list $access.controllers) }}
{{- if $.Values.rbac.ownerFinalizers }}
{{- $wanted = concat $wanted (dig . "finalizers" list $access.controllers) }}
{{- end }}
{{- end }}
{{- $rules := list }}
{{- range $rule := $wanted }}
{{- $verbs := list }}
{{- range $rule.verbs }}
{{- if or (not $.Values.dryRun) (has . (list "get" "list")) }}{{ $verbs = append $verbs . }}{{ end }}
{{- end }}
{{- if $verbs }}{{ $rules = append $rules (set (deepCopy $rule) "verbs" $verbs) }}{{ end }}
{{- end }}
{{- uniq $rules | toJson }}
{{- end }}

{{- range $service := include "schedbus.services" . | fromJsonArray }}
{{- $me := list $ $service }}
{{- $account := printf "%s-%s" (include "schedbus.name" $) $service }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "schedbus.metadata" $me | nindent 2 }}
  {{- with ($.Values.serviceAccount).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false

{{- $byNamespace := dict }}
{{- if and (include "schedbus.callsApiServer" $me) (not $.Values.kubeconfigSecret) }}
{{- range include (print "schedbus.rules." $service) $ | fromJsonArray }}
{{- $where := get . "namespace" }}
{{- $_ := set $byNamespace $where (append (dig $where list $byNamespace) (omit . "namespace")) }}
{{- end }}
{{- end }}

{{- range $namespace, $rules := $byNamespace }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $name := printf "%s:%s" $.Release.Namespace $account }}
{{- $metadata := dict "name" $name "labels" (include "schedbus.labels" $me | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
