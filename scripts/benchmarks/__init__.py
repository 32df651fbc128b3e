"""The benchmarks of docs/performance.md. Each takes a `Bench`, and prints rows of its table."""
