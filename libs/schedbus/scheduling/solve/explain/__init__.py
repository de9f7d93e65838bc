"""Why work waits.

`backlog` finds the work, and `item` explains one piece of it. For that, `admission` asks what
would refuse its pods, `obstacles` what keeps them off the nodes, `wording` puts that in a sentence,
and `moves` looks for pods whose going would help. `questions` has the ways in.
"""
