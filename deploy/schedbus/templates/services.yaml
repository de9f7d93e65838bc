{{- range $service := include "schedbus.services" . | fromJsonArray }}
{{- $me := list $ $service }}
{{- $own := get $.Values $service }}
{{- $settings := include "schedbus.settings" $me | fromJson }}
{{- $scaled := dig "autoscaling" "enabled" false $own }}
{{- $name := printf "%s-%s" (include "schedbus.name" $) $service }}
{{- $spread := list }}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
{{- $peers := dict "matchLabels" (include "schedbus.selector" $me | fromYaml) }}
{{- $spread = append $spread (dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "matchLabelKeys" (list "pod-template-hash") "labelSelector" $peers) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "schedbus.metadata" $me | nindent 2 }}
spec:
  {{- if not $scaled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # A replica is ready before it holds any duty, so the old one can wait for the new.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "schedbus.selector" $me | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "schedbus.labels" $me | fromYaml) $.Values.pods.labels | toYaml | nindent 8 }}
      annotations:
        {{- merge (include "schedbus.trialChecksum" $ | fromYaml) $.Values.pods.annotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ and (not (empty (include "schedbus.callsApiServer" $me))) (empty $.Values.kubeconfigSecret) }}
      {{- include "schedbus.podSpec" (list $ $own (dict "topologySpreadConstraints" $spread)) | nindent 6 }}
      containers:
        - name: {{ $service }}
          image: {{ include "schedbus.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [schedbus, {{ $service }}]
          env:
            {{- concat $settings.env (include "schedbus.extras" (list $ $own "extraEnv") | fromJsonArray) | toYaml | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if and (eq $service "cache") $.Values.karmada.enabled }}
            - {name: grpc, containerPort: 10352}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          {{- include "schedbus.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $folder, $_ := $settings.secrets }}
            - {name: {{ $folder }}, mountPath: /etc/schedbus/{{ $folder }}, readOnly: true}
            {{- end }}
            {{- range include "schedbus.extras" (list $ $own "extraVolumeMounts") | fromJsonArray }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 16Mi}}
        {{- range $folder, $secret := $settings.secrets }}
        - {name: {{ $folder }}, secret: {{ toJson $secret }}}
        {{- end }}
        {{- range include "schedbus.extras" (list $ $own "extraVolumes") | fromJsonArray }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "schedbus.metadata" $me | nindent 2 }}
spec:
  maxUnavailable: 1
  # No replica is ready while NATS is away, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "schedbus.selector" $me | nindent 6 }}
{{- if $scaled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "schedbus.metadata" $me | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    # Not a Pods metric: each replica reports the whole of the shared queue.
    - type: External
      external:
        metric:
          name: {{ quote $own.autoscaling.metric }}
          selector:
            matchLabels: {service: {{ include "schedbus.name" $ }}-metrics}
        target: {type: AverageValue, averageValue: {{ int $own.autoscaling.keysPerReplica | quote }}}
{{- end }}
{{- end }}
