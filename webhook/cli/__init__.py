"""The `podwright` command: one file for each subcommand, which main.py joins with typer.

A subcommand declares its flags, checks that they fit together, calls the package that does the work, and picks the
exit code. It imports that package only as it runs, so that `--help` and Tab completion stay quick.

options.py has the flags that several subcommands share, and examples.py the examples in their help. idle_flags.py
warns of a flag that would do nothing. failure.py turns any exception into one line and exit 2.
"""
