version: 1
sources:
  only: {file: both.sh}
  named: {file: both.sh, server: both}
  jobs: {file: "jobs/*/*.sh", server: "*"}
  unit: {file: llm.service, server: llm}
  stack: {file: stack/compose.yaml, server: "*"}
  chat: {file: stack/compose.yaml, server: chat}
  embed: {file: stack/compose.yaml, server: embed}
guards:
  same: only.window == named.window
  windows: sum(jobs[*].window) <= 100000
  by-name: jobs.serve.window == 4096
  unit: unit.max_model_len <= unit.observed.kv_pool
  job: only.window <= only.observed.kv_pool
  chat: chat.window <= chat.observed.kv_pool
  batch: embed.max_batch_tokens <= 8192
