"""The benchmark: its fixed deals, its entries, and their verification."""
