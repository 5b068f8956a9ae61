"""Subjects as Confluent Schema Registry 8.0 defines them, over the store. Nothing here knows HTTP."""
