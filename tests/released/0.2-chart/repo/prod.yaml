context: 16384
