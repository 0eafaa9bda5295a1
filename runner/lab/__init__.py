"""The layer under every command. Commands run code through it, and see nothing that lies below.

- `Computer` is this machine: its cache, and where a cell would run.
- `Lab` is one command's time on that machine. It owns the environments and processes.
- `Trials` runs one script, or a variant of it, as often as `repeats` says that an outcome needs.
- `search` finds the place in an ordered list at which an outcome changes.

`cli.opening.open_command` sets the first two up.
"""
