{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $trials := include "schedbus.trials" . | fromJsonArray }}
{{- $ports := dict "nats" 4222 "redis" 6379 }}
{{- $clients := dict "nats" list "redis" list }}

{{- range $service := include "schedbus.services" . | fromJsonArray }}
{{- $me := list $ $service }}

{{- /* A rule with no peers would admit everyone. */}}
{{- $ingress := list }}
{{- with $policy.metricsFrom }}
{{- $ingress = append $ingress (dict "from" . "ports" (list (dict "port" 8080))) }}
{{- end }}
{{- if and (eq $service "cache") $.Values.karmada.enabled $policy.karmadaFrom }}
{{- $ingress = append $ingress (dict "from" $policy.karmadaFrom "ports" (list (dict "port" 10352))) }}
{{- end }}

{{- $egress := $policy.toDns }}
{{- if include "schedbus.callsApiServer" $me }}{{ $egress = concat $egress $policy.toApiServer }}{{ end }}
{{- range $server := ternary (list "nats") (list "nats" "redis") (eq $service "watcher") }}
{{- if has $server $trials }}
{{- $from := dict "podSelector" (dict "matchLabels" (include "schedbus.selector" $me | fromYaml)) }}
{{- $to := dict "podSelector" (dict "matchLabels" (include "schedbus.selector" (list $ $server) | fromYaml)) }}
{{- $_ := set $clients $server (append (get $clients $server) $from) }}
{{- $egress = append $egress (dict "to" (list $to) "ports" (list (dict "port" (get $ports $server)))) }}
{{- else }}
{{- $egress = concat $egress (get $policy (print "to" (title $server))) }}
{{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "schedbus.metadata" $me | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "schedbus.selector" $me | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- toYaml $ingress | nindent 4 }}
  egress:
    {{- toYaml $egress | nindent 4 }}
{{- end }}

{{- range $server := $trials }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "schedbus.metadata" (list $ $server) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "schedbus.selector" (list $ $server) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with concat (get $clients $server) (ternary $policy.trialNatsFrom list (eq $server "nats")) }}
  ingress:
    - ports: [{port: {{ get $ports $server }}}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
{{- end }}
