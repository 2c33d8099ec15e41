"""The machine and the process: files, signals, locks, memory, cores and progress."""
