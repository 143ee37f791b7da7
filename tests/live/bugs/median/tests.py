from stats import median

assert median([9, 1, 5]) == 5
assert median([4, 1, 3, 2]) == 2.5
