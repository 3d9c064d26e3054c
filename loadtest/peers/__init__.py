"""The servers that the benchmark compares. Only this part of the load tests exports models."""
