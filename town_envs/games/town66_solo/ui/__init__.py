"""The drawings of TOWN66 solo, and its text for people."""
