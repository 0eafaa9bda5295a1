"""The layer under every command. Commands run code through it, and see nothing that lies below.

- `Computer` is this machine: its cache, and where a cell would run.
- `Lab` is one command's time on that machine. It owns the environments and processes.
- `Trials` runs one script, or a variant of it, as often as `repeats` says that an outcome needs.
- `search` finds the place in an ordered list at which an outcome changes. `release_search`,
  `packages` and `swaps` apply that idea to releases and to the packages beside them.

`cli.opening.open_command` sets the first two up.
"""
