"""The drawing and wording of Town Builders, and its measures for balance studies."""
