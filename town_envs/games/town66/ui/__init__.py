"""TOWN66's drawings, its text for people, and its statistics for studies of game balance."""
