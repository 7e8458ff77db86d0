- id: pinledger
  name: pinledger
  description: Check model-server deployments, their guards and their pins.
  entry: pinledger check
  language: python
  # A guard spans files, and deleting one of them can break it too.
  pass_filenames: false
  always_run: true
