# Make a benchmark entry, and then verify the entry.
town benchmark greedy --deals 500 --entry greedy.json
town verify greedy.json
town verify greedy.json --agent greedy --seed 0
