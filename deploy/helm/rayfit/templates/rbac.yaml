apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rayfit.metadata" . | nindent 2 }}
---
# The server only reads Kubernetes. It reaches Ray at the head pod's own address.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rayfit.metadata" . | nindent 2 }}
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get]
    {{- with .Values.cluster }}
    resourceNames: [{{ quote . }}]
    {{- end }}
  {{- with .Values.service }}
  - apiGroups: [ray.io]
    resources: [rayservices]
    verbs: [get]
    resourceNames: [{{ quote . }}]
  {{- end }}
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  # A worker's log says why it has not joined.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- $secret := .Values.rayTokenSecret | default .Values.cluster }}
  {{- if or $secret .Values.readAllSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    {{- if not .Values.readAllSecrets }}
    resourceNames: [{{ quote $secret }}]
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "rayfit.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "rayfit.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rayfit.name" . }}
    namespace: {{ .Release.Namespace | quote }}
