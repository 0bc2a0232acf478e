apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "machine-refresh.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "machine-refresh.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "machine-refresh.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "machine-refresh.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "machine-refresh.name" . }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        # clusterctl requires this name.
        - name: manager
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            - run
            - --health-addr=:9440
            - --metrics-addr=:8080
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- with .Values.watchFilter }}
            - --watch-filter={{ . }}
            {{- end }}
            {{- if not .Values.workloadAccess }}
            - --workload-access=false
            {{- end }}
            {{- if .Values.controlPlanes }}
            - --control-planes
            {{- end }}
            {{- with .Values.prometheusUrl }}
            - {{ printf "--prometheus-url=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: health
              containerPort: 9440
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "machine-refresh.labels" . | nindent 14 }}
      {{- $placement := pick .Values "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- range $field, $value := set $placement "imagePullSecrets" .Values.image.pullSecrets }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "machine-refresh.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "machine-refresh.labels" . | nindent 4 }}
spec:
  # Neither a single replica nor a crashing one may block the drain of its own Node.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "machine-refresh.labels" . | nindent 6 }}
