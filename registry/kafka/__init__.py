"""What the registry reads from Kafka: records, and consumer groups. It writes nothing."""
