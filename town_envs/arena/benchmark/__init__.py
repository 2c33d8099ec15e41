"""The benchmarks: their fixed deals, their entries, and the verification of entries."""
