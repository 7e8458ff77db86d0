version: 1
pins: short
sources:
  roles: {file: "roles/*/tasks/main.yml", server: "*", on_host: true}
  small: small.nix
host:
  gpus:
    card0: {product: RTX 3090, guess: README.md}
