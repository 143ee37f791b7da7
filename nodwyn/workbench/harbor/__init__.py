"""nodwyn as an agent of Harbor, which runs benchmarks in containers."""
