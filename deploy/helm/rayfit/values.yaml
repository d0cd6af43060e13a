# The RayCluster or the RayService to follow, in the release's namespace. Give exactly one.
cluster: ""
service: ""

# Build the image from the Dockerfile, and push it where your cluster can pull it.
image:
  repository: rayfit
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The Secret that holds Ray's own token, if the cluster has one. By default it is the one named after `cluster`.
# A RayService names a new Secret for each cluster, unless it sets authOptions.secretName. Give that name here.
rayTokenSecret: ""
# Lets the server read every Secret in the namespace, for a RayService whose Secret has no fixed name.
readAllSecrets: false

# A Secret whose key `token` opens the page. Without one, the chart makes a token and keeps it across upgrades.
# Argo CD and `helm template` cannot look the old one up, so give a Secret there.
tokenSecret: ""

# The history and the queue. The claim is kept when the release is uninstalled.
storage:
  size: 10Gi
  className: ""
  existingClaim: ""

queue:
  enabled: false
  # A Secret whose key `teams.yaml` is the file of teams. Edits take effect without a restart.
  teamsSecret: ""

# A Secret whose key `url` is the webhook to which lasting errors are posted.
notifySecret: ""
# Further flags of `rayfit server`, such as [--keep, 30d] or [--reclaim-idle-for, 30m].
extraArgs: []

ingress:
  enabled: false
  host: ""
  className: ""
  # The Secret with the host's certificate. Without TLS the token crosses the network in the clear.
  tlsSecret: ""
  annotations: {}

# These two need the Prometheus operator, which picks them up by their labels.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
