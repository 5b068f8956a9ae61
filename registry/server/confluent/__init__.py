"""Confluent Schema Registry's routes. Each also answers under /contexts/{context}."""
