kind: List
items:
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata: {name: train}
    spec:
      entrypoint: python train.py
      entrypointNumCpus: 1
      entrypointNumGpus: 0.5
      entrypointResources: '{"custom": 1}'
      rayClusterSpec:
        enableInTreeAutoscaling: true
        autoscalerOptions: {version: v2, idleTimeoutSeconds: 60}
        headGroupSpec:
          template: {spec: {containers: [{name: ray, resources: {requests: {cpu: 1500m, memory: 1e9}}}]}}
        workerGroupSpecs:
          - groupName: tpu
            replicas: 1
            minReplicas: 0
            maxReplicas: 2
            numOfHosts: 4
            resources: {custom: "1"}
            labels: {zone: a}
            rayStartParams: {num-cpus: "4", object-store-memory: "100000000"}
            template:
              spec:
                nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu-v4-podslice, cloud.google.com/gke-tpu-topology: 2x2x4}
                containers: [{name: ray, resources: {limits: {cpu: 4, memory: 1.5Gi, google.com/tpu: 4}}}]
