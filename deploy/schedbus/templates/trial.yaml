{{- with $trials := include "schedbus.trials" . | fromJsonArray }}
{{- $name := include "schedbus.name" $ }}
{{- $secret := dict }}
{{- $passwords := dict }}
{{- if not $.Values.trial.existingSecret }}
{{- $passwords = include "schedbus.trialPasswords" $ | fromJson }}
{{- end }}
{{- range $user, $password := $passwords }}
{{- $_ := set $secret (print $user "-password") $password }}
{{- $_ = set $secret (ternary "url" $user (eq $user "redis")) (include "schedbus.trialUrl" (list $ $user $password)) }}
{{- end }}

{{- $accounts := list }}
{{- range include "schedbus.natsUsers" $ | fromJsonArray }}
{{- $password := ternary (get $passwords . | quote) (print "$QUOTED_" (upper .)) (hasKey $passwords .) }}
{{- $accounts = append $accounts (printf "{user: %s, password: %s, permissions: {include \"%s.conf\"}}" . $password .) }}
{{- end }}
{{- $nats := list "port: 4222" "http_port: 8222" "jetstream: {store_dir: \"/data\"}" "authorization: {users: [" (join "\n" $accounts) "]}" }}
{{- $_ := set $secret "nats.conf" (join "\n" $nats) }}

{{- $redis := list "port 6379" "dir /data" "save \"\"" }}
{{- with $passwords.redis }}{{ $redis = append $redis (print "requirepass " .) }}{{ end }}
{{- $_ = set $secret "redis.conf" (join "\n" $redis) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "schedbus.metadata" (list $ "trial") | nindent 2 }}
data:
  {{- range $key, $text := $secret }}
  {{ $key }}: {{ b64enc $text | quote }}
  {{- end }}

{{- range $server := $trials }}
{{- $me := list $ $server }}
{{- $own := get $.Values.trial $server }}
{{- $annotations := include "schedbus.trialChecksum" $ | fromYaml }}
{{- if eq $server "nats" }}
{{- $_ = set $annotations "checksum/permissions" (include (print $.Template.BasePath "/nats-permissions.yaml") $ | sha256sum) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "schedbus.metadata" $me | nindent 2 }}
spec:
  replicas: 1
  # Two servers behind one Service would each hold half of the story.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "schedbus.selector" $me | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "schedbus.labels" $me | fromYaml) $.Values.pods.labels | toYaml | nindent 8 }}
      annotations:
        {{- merge $annotations $.Values.pods.annotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "schedbus.podSpec" (list $ $own dict) | nindent 6 }}
      containers:
        - name: {{ $server }}
          image: {{ quote $own.image }}
          {{- include (print "schedbus.trial." $server) $ | nindent 10 }}
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          {{- include "schedbus.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/trial, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
        - name: config
          projected:
            sources:
              - secret:
                  name: {{ $name }}-trial
                  items: [{key: {{ $server }}.conf, path: {{ $server }}.conf}]
              {{- if eq $server "nats" }}
              - configMap: {name: {{ $name }}-nats-permissions}
              {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "schedbus.metadata" $me | nindent 2 }}
spec:
  selector:
    {{- include "schedbus.selector" $me | nindent 4 }}
  ports:
    - {name: {{ $server }}, port: {{ eq $server "nats" | ternary 4222 6379 }}, targetPort: {{ $server }}}
{{- end }}
{{- end }}
