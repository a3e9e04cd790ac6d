"""The consultation prompt.

Start with `consultation`, which acts on each line, using `commands`, `read_only_commands` and
`typed_answers`. `interactive` feeds it from a terminal, and `piped` from a pipe.
"""
