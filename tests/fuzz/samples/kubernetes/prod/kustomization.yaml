resources: [../base]
namePrefix: prod-
images: [{name: vllm/vllm-openai, newTag: v0.23.0}]
replicas: [{name: llm, count: 2}]
configMapGenerator:
  - {name: knobs, behavior: merge, literals: [LEN=32768]}
patches:
  - target: {kind: Deployment, name: "l.*", labelSelector: app=llm}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: x}
      - {op: copy, from: /spec/replicas, path: /spec/other}
      - {op: remove, path: /spec/template/spec/volumes/0}
  - patch: |
      kind: Deployment
      metadata: {name: llm}
      spec: {template: {spec: {containers: [{name: server, env: [{name: SEQS, $patch: delete}]}]}}}
replacements:
  - targets: [{select: {kind: Deployment}, fieldPaths: [spec.template.spec.containers.0.image]}]
