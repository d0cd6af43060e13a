{{- define "rayfit.name" -}}
{{- ternary .Release.Name (printf "%s-rayfit" .Release.Name) (contains "rayfit" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "rayfit.selector" -}}
app.kubernetes.io/name: rayfit
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The name, the namespace and the labels. The labels come last, so that a template can add its own. */}}
{{- define "rayfit.metadata" -}}
name: {{ include "rayfit.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "rayfit.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "rayfit.tokenSecret" -}}
{{- .Values.tokenSecret | default (printf "%s-token" (include "rayfit.name" .)) -}}
{{- end -}}
