"""The default learner, which returns a policy with a lower bound on its value.

`learner` is the way in. It puts a `Question` to one method, which is a folder: `confidence` or
`replay`. Each answers with a `Certificate`. `gain`, `changes` and `summary` read any of them.
"""
