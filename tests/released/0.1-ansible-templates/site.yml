- hosts: all
  roles: [llm]
