"""The PettingZoo and Gymnasium environments, which hold one game each."""
