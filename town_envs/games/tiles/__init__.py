"""Code for the house tiles and the 6 by 6 board, called the town, in TOWN66 and TOWN66 solo."""
