{{- /* Every built-in kind, chosen or not, so that a change of kinds needs no change to NATS. */}}
{{- define "schedbus.everyKind" -}}
{{- $kinds := keys (.Files.Get "files/kinds.yaml" | fromYaml).kinds | sortAlpha }}
{{- range .Values.customKinds }}{{ $kinds = concat $kinds (list .name) }}{{ end }}
{{- toJson $kinds }}
{{- end }}

{{- /* A domain's own servers drop it from the subject before they check, and a leaf node does not. */}}
{{- define "schedbus.onJetStream" -}}
{{- $ := first . }}
{{- range $call := rest . }}
        "$JS.API.{{ $call }}"
{{- with $.Values.nats.domain }}
        "$JS.{{ . }}.API.{{ $call }}"
{{- end }}
{{- end }}
{{- end }}

{{- /* A stream's name is one token, which no wildcard can split, so each stream is listed. */}}
{{- define "schedbus.onStreams" -}}
{{- $ := first . }}
{{- range $call := rest . }}
{{- range include "schedbus.everyKind" $ | fromJsonArray }}
{{- include "schedbus.onJetStream" (list $ (printf $call (printf "schedbus-v1-%s-%s" $.Values.clusterName .))) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "schedbus.readsStreams" -}}
{{ include "schedbus.onStreams" (list . "STREAM.INFO.%s" "STREAM.MSG.GET.%s" "CONSUMER.CREATE.%s" "CONSUMER.MSG.NEXT.%s.*" "CONSUMER.DELETE.%s.*") }}
{{- end }}

{{- define "schedbus.onHistory" -}}
{{- $ := first . }}
{{- range rest . }}
{{- include "schedbus.onJetStream" (list $ (printf . (print "schedbus-history-v1-" $.Values.clusterName))) }}
{{- end }}
{{- end }}

{{- define "schedbus.readsHistory" -}}
{{ include "schedbus.onHistory" (list . "STREAM.INFO.%s" "CONSUMER.CREATE.%s" "CONSUMER.MSG.NEXT.%s.*" "CONSUMER.DELETE.%s.*") }}
{{- end }}

{{- $live := print "schedbus." .Values.clusterName }}
{{- $control := print "schedbus-control.v1." .Values.clusterName }}
{{- /* A subscriber in the caches' queue group would take queries away from them. */}}
{{- $observes := printf `subscribe: {allow: ["%s.>", "_INBOX.>"], deny: ["_INBOX.schedbus.>", "> q"]}` $live }}
# Each key is the `permissions` block of one NATS user. The trial's NATS includes them.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "schedbus.metadata" (list $ "nats-permissions") | nindent 2 }}
data:
  watcher.conf: |
    publish: {
      allow: [
        "schedbus-state.v1.{{ .Values.clusterName }}.>"
        {{- range include "schedbus.everyKind" . | fromJsonArray }}
        "{{ $live }}.{{ . }}.>"
        {{- end }}
        "{{ $control }}.replicas"
        "{{ $control }}.rollcall"
        "_INBOX.>"
        {{- include "schedbus.onJetStream" (list $ "STREAM.LIST") }}
        {{- include "schedbus.onStreams" (list $ "STREAM.CREATE.%s" "STREAM.UPDATE.%s" "STREAM.MSG.DELETE.%s") }}
        {{- include "schedbus.onHistory" (list $ "STREAM.INFO.%s" "STREAM.CREATE.%s" "STREAM.UPDATE.%s") }}
        {{- include "schedbus.readsStreams" . }}
      ]
    }
    subscribe: {allow: ["{{ $control }}.>", "_INBOX.schedbus.>"]}
  cache.conf: |
    publish: {
      allow: [
        "{{ $live }}.capacity.*"
        "{{ $live }}.waiting-work.>"
        "{{ $control }}.>"
        "_INBOX.>"
        {{- include "schedbus.onJetStream" (list $ "STREAM.LIST") }}
        {{- include "schedbus.readsStreams" . }}
      ]
    }
    subscribe: {allow: ["{{ $live }}.query.*", "{{ $control }}.>", "$SRV.>", "_INBOX.schedbus.>"]}
  reconciler.conf: |
    publish: {
      allow: [
        "{{ $live }}.reconcile.>"
        "{{ $control }}.replicas"
        "{{ $control }}.rollcall"
        "_INBOX.>"
        {{- include "schedbus.readsStreams" . }}
      ]
    }
    subscribe: {allow: ["{{ $control }}.>", "_INBOX.schedbus.>"]}
  observer.conf: |
    publish: {allow: ["{{ $live }}.query.*"]}
    {{ $observes }}
  reader.conf: |
    publish: {
      allow: [
        "{{ $live }}.query.*"
        {{- include "schedbus.readsStreams" . }}
        {{- include "schedbus.readsHistory" . }}
      ]
    }
    {{ $observes }}
  admin.conf: |
    publish: {
      allow: [
        "{{ $live }}.query.*"
        "{{ $control }}.rollcall"
        "$SRV.>"
        {{- include "schedbus.onJetStream" (list $ "STREAM.LIST" "STREAM.NAMES") }}
        {{- include "schedbus.onStreams" (list $ "STREAM.DELETE.%s") }}
        {{- include "schedbus.onHistory" (list $ "STREAM.DELETE.%s") }}
        {{- include "schedbus.readsStreams" . }}
        {{- include "schedbus.readsHistory" . }}
      ]
    }
    {{ $observes }}
