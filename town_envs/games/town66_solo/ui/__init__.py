"""The drawing and wording of TOWN66 solo."""
