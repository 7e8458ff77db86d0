apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: a}
spec:
  chart: {spec: {chart: app-template, version: 4.0.0}}
  values:
    controllers:
      main:
        containers:
          app:
            image: {repository: ollama/ollama, tag: 0.12.0}
            env: {OLLAMA_NUM_PARALLEL: "${SLOTS:=2}"}
    persistence:
      shm: {type: emptyDir, medium: Memory, globalMounts: [{path: /dev/shm}]}
---
servingEngineSpec:
  modelSpec:
    - name: b
      repository: vllm/vllm-openai
      tag: v0.22.0
      modelURL: org/m
      requestGPU: 2
      requestMemory: 16Gi
      vllmConfig: {maxModelLen: 4096, tensorParallelSize: 2, extraArgs: [--max-num-seqs, "4"]}
      lmcacheConfig: {enabled: true, cpuOffloadingBufferSize: "20"}
---
apiVersion: inference.llmkube.dev/v1alpha1
kind: InferenceService
metadata: {name: c}
spec:
  modelRef: m
  contextSize: 8192
  parallelSlots: 2
  resources: {gpu: 1, memory: 8Gi}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: d}
spec:
  predictor:
    model: {runtime: vllm, args: [--max-model-len=4096]}
---
apiVersion: ray.io/v1
kind: RayService
metadata: {name: e}
spec:
  serveConfigV2: |
    applications:
      - args:
          llm_configs:
            - model_loading_config: {model_id: m}
              engine_kwargs: {max_model_len: 4096}
