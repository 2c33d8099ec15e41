"""Expert iteration (Anthony, Tian and Barber, 2017): a network learns from its own search."""
