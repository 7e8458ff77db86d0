# yaml-language-server: $schema=../../schemas/ledger.schema.json
version: 1

sources:
  ds4: {file: ds4.service, schema: ds4.flags.json}

# This workload is composed, not measured: it is sized to give a 1.3 GiB save and a rival about five minutes behind it.
facts:
  token_size: {value: 13.6 KiB, source: composed}
  file_overhead: {value: 22 MiB, source: composed}
  saved_tokens: {value: 98304 tokens, source: composed}
  rival_tokens: {value: 160000 tokens, source: composed}
  prefill_rate: {value: 400, source: "composed, in tokens a second"}

rules:
  - use: checkpoint_store
    with:
      server: ds4
      policy: checkpoint-boost
      token_size: token_size
      file_overhead: file_overhead
      scenarios:
        save:
          files:
            session: {reason: evict, tokens: saved_tokens, written_at: 0 s}
          prefills:
            rival: {tokens: rival_tokens, tokens_per_second: prefill_rate}
          keeps: session
          for: 10 min
        # The server saves its session as it stops. After the restart, another conversation writes a denser snapshot.
        shutdown:
          files:
            earlier: {reason: continued, tokens: 112640, idle: 2 h}
            session: {reason: shutdown, tokens: saved_tokens, written_at: 0 s}
            later: {reason: continued, tokens: 122880, written_at: 6 min}
          keeps: session
        # The two tests of the change that brought checkpoint-boost: room for one file, and a denser snapshot.
        cold:
          budget: 4164 B
          files:
            checkpoint: {reason: cold, tokens: 1024, size: 4148 B}
            snapshot: {reason: continued, tokens: 1200, size: 4148 B}
          keeps: checkpoint
        evict:
          budget: 4164 B
          files:
            checkpoint: {reason: evict, tokens: 1024, size: 4148 B}
            snapshot: {reason: continued, tokens: 1200, size: 4148 B}
          keeps: checkpoint
