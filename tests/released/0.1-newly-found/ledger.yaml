version: 1
sources:
  all: {file: "**/*", server: "*"}
  pod: {file: app.yaml, server: llm}
  a: a.sh
  a2: {file: a.sh, server: a}
  b: b.sh
  c: c.sh
guards:
  w: sum(all[*].ranks) <= 100
  same: a.window + a2.window + b.window + c.window + pod.window >= 1
