"""`python training/evaluate.py AGENT ...` is `town eval AGENT ...`."""

import sys

from town_training.cli import main

if __name__ == "__main__":
    main(["eval", *sys.argv[1:]])
