# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
facts:
  host.gpus.card0.memory: 24,576 MiB
  host.gpus.card0.product: RTX 3090
values:
  roles.ollama: window 8,192; slots 1; ranks 1
  small: window 4,096; slots 4; ranks 1; host_memory 8 GiB
ledger:
  host.gpus.card0: "runs: nothing, product: RTX 3090, guess: README.md"
  pins: short
  sources.roles: "file: roles/*/tasks/main.yml, server: *, on_host: true"
  sources.small: "file: small.nix"
