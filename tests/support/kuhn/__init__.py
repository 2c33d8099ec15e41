"""Kuhn poker. A game pays only 1 or -1, so a last lottery makes its mean half of the chips won."""
