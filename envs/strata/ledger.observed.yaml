# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 2
sources:
  svc:
    boot:
      lines:
        - 'FileExpertSource: RAM budget 12.00 GiB: 8800 of the 19.18 GiB of experts the GPU cache does not hold, by profile rank; the rest are read from the files'
        - 'strata serve: lend sizing: the prompt path borrows 2966 slots (ring 96 slots at chunk 4096), 0 of them keep their experts in RAM too'
      under:
        PREFILL: '4096'
        RESIDENT_BUDGET_GIB: '12'
      seal: 547c8684b3966846
      at: work tree
    meminfo:
      lines:
        - 'MemAvailable:   16148070 kB'
        - 'MemAvailable:   16777216 kB'
      under:
        PREFILL: '4096'
        RESIDENT_BUDGET_GIB: '12'
      seal: 6c4857b8a88b55df
      at: work tree
    memory.stat:
      lines:
        - file 15569256448
        - file 15676628992
      under:
        PREFILL: '4096'
        RESIDENT_BUDGET_GIB: '12'
      seal: 6dfe5ed738e3038d
      at: work tree
