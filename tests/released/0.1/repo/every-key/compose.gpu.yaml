services:
  chat:
    mem_limit: 32g
