# A benchmark entry, and the checks that anyone can make of it.
town benchmark greedy --deals 500 --entry greedy.json
town verify greedy.json
town verify greedy.json --agent greedy --seed 0
