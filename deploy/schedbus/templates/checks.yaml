{{- /* Mistakes that values.schema.json cannot put into words. */}}
{{- range $name := list "nats" "redis" }}
{{- $server := get $.Values $name }}
{{- if contains "@" $server.url }}
{{- fail (printf "%s.url would show its credentials in the Deployment: put the URL in a Secret, and name that in %s.urlSecret" $name $name) }}
{{- end }}
{{- if and $server.url $server.urlSecret }}
{{- fail (printf "set %s.url or %s.urlSecret, not both" $name $name) }}
{{- end }}
{{- if and (or $server.tlsSecret $server.credsSecret) (not (or $server.url $server.urlSecret)) }}
{{- fail (printf "the Secrets under %s are for a server of your own: set %s.url or %s.urlSecret" $name $name $name) }}
{{- end }}
{{- end }}

{{- if and .Values.nats.clientCertificate (not .Values.nats.tlsSecret) }}
{{- fail "nats.clientCertificate needs nats.tlsSecret" }}
{{- end }}

{{- if eq (.Values.trial.existingSecret | default "") (printf "%s-trial" (include "schedbus.name" .)) }}
{{- fail "trial.existingSecret: the chart has a Secret of that name, so copy it to another" }}
{{- end }}

{{- $replicas := get .Values.settings "stream-replicas" | default 1 | int }}
{{- if and (gt $replicas 1) (include "schedbus.trials" . | fromJsonArray | has "nats") }}
{{- fail "settings.stream-replicas needs a NATS cluster: set nats.url or nats.urlSecret" }}
{{- end }}

{{- with .Values.karmada }}
{{- if and .enabled (not $.Values.cache.enabled) }}
{{- fail "karmada.enabled needs cache.enabled" }}
{{- end }}
{{- if and .enabled (eq (empty .tlsSecret) (not .plaintext)) }}
{{- fail "karmada.enabled needs either karmada.tlsSecret or karmada.plaintext" }}
{{- end }}
{{- if and .enabled (gt (len $.Values.clusterName) 35) }}
{{- fail "clusterName: Karmada's Service name leaves room for 35 characters" }}
{{- end }}
{{- end }}

{{- with .Values.reconciler.autoscaling }}
{{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
{{- fail "reconciler.autoscaling: minReplicas is above maxReplicas" }}
{{- end }}
{{- end }}
