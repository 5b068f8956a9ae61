"""The producer's side of Confluent REST Proxy, v2 and v3. Every record passes the gate."""
