"""What people are shown of TOWN66 solo."""
