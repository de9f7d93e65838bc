{{- define "schedbus.natsUsers" -}}
["watcher", "cache", "reconciler", "observer", "reader", "admin"]
{{- end }}

{{/* The passwords of the last release, else new ones. They are drawn once for all templates. */}}
{{- define "schedbus.trialPasswords" -}}
{{- if not (hasKey .Values.trial "drawn") }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (printf "%s-trial" (include "schedbus.name" .)) }}
{{- $passwords := dict }}
{{- range append (include "schedbus.natsUsers" . | fromJsonArray) "redis" }}
{{- $kept := dig "data" (print . "-password") "" $stored | b64dec }}
{{- $_ := set $passwords . ($kept | default (randAlphaNum 32)) }}
{{- end }}
{{- $_ := set .Values.trial "drawn" $passwords }}
{{- end }}
{{- toJson .Values.trial.drawn }}
{{- end }}

{{/* A pod annotation, so that new passwords reach servers and clients together. */}}
{{- define "schedbus.trialChecksum" -}}
{{- if include "schedbus.trials" . | fromJsonArray -}}
checksum/trial: {{ include "schedbus.trialPasswords" . | sha256sum | quote }}
{{- end }}
{{- end }}

{{- define "schedbus.trial.nats" -}}
command: [nats-server, --config, /etc/trial/nats.conf]
ports:
  - {name: nats, containerPort: 4222}
readinessProbe:
  httpGet: {path: /healthz, port: 8222}
  periodSeconds: 5
livenessProbe:
  tcpSocket: {port: 8222}
  initialDelaySeconds: 30
{{- end }}

{{- define "schedbus.trial.redis" -}}
command: [redis-server, /etc/trial/redis.conf]
ports:
  - {name: redis, containerPort: 6379}
readinessProbe:
  tcpSocket: {port: redis}
  periodSeconds: 5
livenessProbe:
  tcpSocket: {port: redis}
  initialDelaySeconds: 30
{{- end }}
