# Use your own game and agent, with a different opponent in each seat. Run this in examples/.
town eval search:50 --import my_code --game nim --players 3 --against first --against random --games 300 --workers 2
