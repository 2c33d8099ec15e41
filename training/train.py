"""`python training/train.py CONFIG` is `town train CONFIG`."""

import sys

from town_training.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
