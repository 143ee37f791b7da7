from stats import mean, median

assert median([7]) == 7
assert median([10, -2, 8, 0, 3]) == 3
assert median([8, 2, 6, 100]) == 7
assert mean([1, 2, 6]) == 3
