{{- if eq (empty .Values.cluster) (empty .Values.service) }}
{{- fail "give either --set cluster=NAME or --set service=NAME" }}
{{- end }}
{{- $name := include "rayfit.name" . }}
{{- $teams := and .Values.queue.enabled .Values.queue.teamsSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rayfit.metadata" . | nindent 2 }}
spec:
  # Only one server can have the state folder open.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "rayfit.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rayfit.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: rayfit
          image: {{ printf "%s:%s" .Values.image.repository (toString .Values.image.tag) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - server
            {{- if .Values.cluster }}
            - --cluster={{ .Release.Namespace }}/{{ .Values.cluster }}
            {{- else }}
            - --service={{ .Release.Namespace }}/{{ .Values.service }}
            {{- end }}
            - --state=/var/lib/rayfit/state
            - --listen=0.0.0.0:8270
            - --allow-host={{ $name }}
            {{- range list "" ".svc" ".svc.cluster.local" }}
            - --allow-host={{ $name }}.{{ $.Release.Namespace }}{{ . }}
            {{- end }}
            {{- if .Values.ingress.enabled }}
            - --allow-host={{ required "give ingress.host" .Values.ingress.host }}
            {{- end }}
            {{- if .Values.queue.enabled }}
            - --queue
            {{- end }}
            {{- if $teams }}
            - --teams=/etc/rayfit/teams.yaml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: RAYFIT_WEB_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ include "rayfit.tokenSecret" . | quote }}, key: token}
            {{- with .Values.notifySecret }}
            - name: RAYFIT_NOTIFY
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: url}
            {{- end }}
          ports:
            - {name: http, containerPort: 8270}
          # The server is healthy while Ray is down, since its page then says why and its queue takes jobs.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/rayfit}
            - {name: tmp, mountPath: /tmp}
            {{- if $teams }}
            - {name: teams, mountPath: /etc/rayfit, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: {{ .Values.storage.existingClaim | default $name | quote }}}
        - name: tmp
          emptyDir: {}
        {{- if $teams }}
        - name: teams
          secret: {secretName: {{ quote .Values.queue.teamsSecret }}}
        {{- end }}
