"""TOWN66's drawing and wording, and its measures for balance studies."""
