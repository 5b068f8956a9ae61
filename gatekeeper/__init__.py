"""Data contracts enforced where Kafka events are produced."""
