"""What the tests, the demo and the benchmark need around the extension."""
