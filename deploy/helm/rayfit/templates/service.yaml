apiVersion: v1
kind: Service
metadata:
  {{- include "rayfit.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rayfit.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8270, targetPort: http}
