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
checksum/trial: {{ .Values.trial.existingSecret | default (include "schedbus.trialPasswords" .) | sha256sum | quote }}
{{- end }}
{{- end }}

{{/* The variable that brings a password from trial.existingSecret. Takes (list $ USER). */}}
{{- define "schedbus.trialVariable" -}}
{{- $key := dict "name" (first .).Values.trial.existingSecret "key" (print (last .) "-password") }}
{{- dict "name" (print "TRIAL_" (upper (last .))) "valueFrom" (dict "secretKeyRef" $key) | toJson }}
{{- end }}

{{/* Takes (list $ USER PASSWORD), where the user redis stands for Redis. */}}
{{- define "schedbus.trialUrl" -}}
{{- $ := first . }}
{{- $user := index . 1 }}
{{- $form := ternary "redis://:%[2]s@%[3]s-redis.%[4]s.svc:6379" "nats://%[1]s:%[2]s@%[3]s-nats.%[4]s.svc:4222" (eq $user "redis") }}
{{- printf $form $user (last .) (include "schedbus.name" $) $.Release.Namespace }}
{{- end }}

{{- define "schedbus.trial.nats" -}}
command: [nats-server, --config, /etc/trial/nats.conf]
{{- if .Values.trial.existingSecret }}
env:
  {{- range include "schedbus.natsUsers" . | fromJsonArray }}
  - {{ include "schedbus.trialVariable" (list $ .) }}
  {{- /* NATS parses a variable's value, and would take 1234 for a number. */}}
  - {name: QUOTED_{{ upper . }}, value: '"$(TRIAL_{{ upper . }})"'}
  {{- end }}
{{- end }}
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
{{- if .Values.trial.existingSecret -}}
command: [redis-server, /etc/trial/redis.conf, --requirepass, "$(TRIAL_REDIS)"]
env:
  - {{ include "schedbus.trialVariable" (list $ "redis") }}
{{- else -}}
command: [redis-server, /etc/trial/redis.conf]
{{- end }}
ports:
  - {name: redis, containerPort: 6379}
readinessProbe:
  tcpSocket: {port: redis}
  periodSeconds: 5
livenessProbe:
  tcpSocket: {port: redis}
  initialDelaySeconds: 30
{{- end }}
