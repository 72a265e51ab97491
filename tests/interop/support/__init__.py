"""Helpers shared by the interoperability tests and the benchmarks."""
