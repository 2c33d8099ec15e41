"""The browser game and replays.

One server and one page serve every game that has a `wording.py`.
"""
