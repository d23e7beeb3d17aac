"""A real control plane on loopback, shared by `demo`, the tests and the benchmarks."""
