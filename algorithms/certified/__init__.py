"""The default learner, which returns a policy with a lower bound on its value.

`learner` is the way in. It puts a `Question` to one method, which is a folder: `confidence`,
`replay` or `weights`. Each answers with a `Certificate`, which `gain` and `summary` read.
"""
