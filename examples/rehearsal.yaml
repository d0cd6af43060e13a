# rayfit up examples/rehearsal.yaml --price cpu=0.38 --price t4=0.53 --price a10g=1.21
cluster_name: rehearsal
provider: {type: aws, region: us-east-1}
max_workers: 6
idle_timeout_minutes: 0.5
head_node_type: head
available_node_types:
  head:
    node_config: {InstanceType: m5.large}
    resources: {CPU: 0}
  cpu:
    node_config: {InstanceType: m5.2xlarge}
    resources: {CPU: 8}
    max_workers: 4
  t4:
    node_config: {InstanceType: g4dn.xlarge}
    resources: {CPU: 4, GPU: 1}
    max_workers: 2
  a10g:
    node_config: {InstanceType: g5.2xlarge}
    resources: {CPU: 8, GPU: 1}
    max_workers: 2
