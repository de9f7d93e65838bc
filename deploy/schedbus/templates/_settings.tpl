{{/*
Takes (list $ SERVICE), and gives that service's `env`, and its `secrets` by the folder that each
is mounted at. Settings are variables, not arguments, so that `kubectl exec ... schedbus` has them.
*/}}
{{- define "schedbus.settings" -}}
{{- $ := first . }}
{{- $service := last . }}
{{- $v := $.Values }}
{{- $trial := printf "%s-trial" (include "schedbus.name" $) }}
{{- $flags := deepCopy $v.settings }}
{{- $_ := set $flags "cluster-name" $v.clusterName }}
{{- $_ = set $flags "http" ":8080" }}
{{- $hidden := dict }}
{{- $secrets := dict }}
{{- $env := list }}

{{- $kinds := include "schedbus.kinds" $ | fromJsonArray }}
{{- range $v.customKinds }}{{ $kinds = append $kinds .import }}{{ end }}
{{- $_ = set $flags "kinds" $kinds }}

{{- if $v.nats.url }}
{{- $_ = set $flags "nats-url" $v.nats.url }}
{{- else if and $v.trial.existingSecret (not $v.nats.urlSecret) }}
{{- $env = append $env (include "schedbus.trialVariable" . | fromJson) }}
{{- $_ = set $flags "nats-url" (include "schedbus.trialUrl" (list $ $service (printf "$(TRIAL_%s)" (upper $service)))) }}
{{- else }}
{{- $_ = set $hidden "nats-url" (dict "name" ($v.nats.urlSecret | default $trial) "key" $service) }}
{{- end }}
{{- with $v.nats.domain }}{{ $_ = set $flags "nats-domain" . }}{{ end }}
{{- with $v.nats.credsSecret }}
{{- $own := list (dict "key" $service "path" "creds") }}
{{- $_ = set $secrets "nats" (dict "secretName" . "items" $own) }}
{{- $_ = set $flags "nats-creds" "/etc/schedbus/nats/creds" }}
{{- end }}
{{- with $v.nats.tlsSecret }}
{{- $_ = set $secrets "nats-tls" (dict "secretName" .) }}
{{- $_ = set $flags "nats-ca" "/etc/schedbus/nats-tls/ca.crt" }}
{{- end }}
{{- if $v.nats.clientCertificate }}
{{- $_ = set $flags "nats-cert" "/etc/schedbus/nats-tls/tls.crt" }}
{{- $_ = set $flags "nats-key" "/etc/schedbus/nats-tls/tls.key" }}
{{- end }}

{{- if ne $service "watcher" }}
{{- if $v.redis.url }}
{{- $_ = set $flags "redis-url" $v.redis.url }}
{{- else if and $v.trial.existingSecret (not $v.redis.urlSecret) }}
{{- $env = append $env (include "schedbus.trialVariable" (list $ "redis") | fromJson) }}
{{- $_ = set $flags "redis-url" (include "schedbus.trialUrl" (list $ "redis" "$(TRIAL_REDIS)")) }}
{{- else }}
{{- $_ = set $hidden "redis-url" (dict "name" ($v.redis.urlSecret | default $trial) "key" "url") }}
{{- end }}
{{- with $v.redis.tlsSecret }}{{ $_ = set $secrets "redis-tls" (dict "secretName" .) }}{{ end }}
{{- end }}

{{- if and $v.kubeconfigSecret (include "schedbus.callsApiServer" .) }}
{{- $_ = set $secrets "kube" (dict "secretName" $v.kubeconfigSecret) }}
{{- $_ = set $flags "kubeconfig" "/etc/schedbus/kube/kubeconfig" }}
{{- end }}

{{- if eq $service "reconciler" }}
{{- $_ = set $flags "controllers" $v.controllers }}
{{- $_ = set $flags "dry-run" $v.dryRun }}
{{- end }}

{{- if and (eq $service "cache") $v.karmada.enabled }}
{{- $_ = set $flags "grpc" ":10352" }}
{{- with $v.karmada.tlsSecret }}
{{- $_ = set $secrets "karmada" (dict "secretName" .) }}
{{- $_ = set $flags "grpc-auth-cert-file" "/etc/schedbus/karmada/tls.crt" }}
{{- $_ = set $flags "grpc-auth-key-file" "/etc/schedbus/karmada/tls.key" }}
{{- $_ = set $flags "grpc-client-ca-file" "/etc/schedbus/karmada/ca.crt" }}
{{- end }}
{{- end }}

{{- range $flag := keys $flags $hidden | sortAlpha }}
{{- $entry := dict "name" (print "SCHEDBUS_" ($flag | replace "-" "_" | upper)) }}
{{- $value := get $flags $flag }}
{{- if hasKey $hidden $flag }}
{{- $_ = set $entry "valueFrom" (dict "secretKeyRef" (get $hidden $flag)) }}
{{- else if kindIs "slice" $value }}
{{- $_ = set $entry "value" (join "," $value) }}
{{- else }}
{{- /* toString would write a large number with an exponent. */}}
{{- $_ = set $entry "value" (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end }}
{{- $env = append $env $entry }}
{{- end }}
{{- dict "env" $env "secrets" $secrets | toJson }}
{{- end }}
