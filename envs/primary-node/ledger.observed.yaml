# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 2
sources:
  host:
    gpus:
      lines:
        - index, name, memory.total [MiB], memory.used [MiB], memory.free [MiB]
        - 0, NVIDIA GeForce RTX 5090, 32607 MiB, 31843 MiB, 345 MiB
      under: {}
      seal: 87a4dad079d4bca7
      at: work tree
