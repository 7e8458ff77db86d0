apiVersion: v2
name: llm
version: 1.0.0
