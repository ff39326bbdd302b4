"""What the Kafka tests, the chaos run and the stream benchmark share."""
