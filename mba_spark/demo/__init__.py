"""A seeded shop with planted patterns, for the demo, the tests and the benchmarks."""
