# A RayCluster that rayfit scales. Build the image from the Dockerfile, and name it below.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo
  annotations:
    rayfit/prices: '{"cpu": 0.38, "t4": 0.53, "a10g": 1.21}'
spec:
  rayVersion: 2.61.0
  # This needs KubeRay 1.5.1 or later. On an older one, remove it, and give every container and autoscalerOptions.env
  # RAY_AUTH_MODE=token and a RAY_AUTH_TOKEN from a Secret.
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    image: rayfit:latest
    imagePullPolicy: IfNotPresent
    idleTimeoutSeconds: 60
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 256Mi}
    # From KubeRay 1.7, flags can be given:
    # command: [rayfit]
    # args: [autoscale, --join-timeout, 20m]
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources: {limits: {cpu: 2, memory: 8Gi}}
  workerGroupSpecs:
    - groupName: cpu
      maxReplicas: 10
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              resources: {limits: {cpu: 7, memory: 28Gi}}
    - groupName: t4
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          nodeSelector: {node.kubernetes.io/instance-type: g4dn.xlarge}
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0-gpu
              resources: {limits: {cpu: 3, memory: 12Gi, nvidia.com/gpu: 1}}
    - groupName: a10g
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          nodeSelector: {node.kubernetes.io/instance-type: g5.2xlarge}
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0-gpu
              resources: {limits: {cpu: 7, memory: 28Gi, nvidia.com/gpu: 1}}
