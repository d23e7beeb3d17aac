"""What podwright has to tell a person, and how it reaches them.

Code that finds something wrong returns a `Problem` (problem.py). It has a code for programs, a cause for people, and
a `NextStep` that may hold a command. Only a format turns it into text, so rewording a message changes no decision.

terminal.py writes to stdout and stderr, and layout.py shapes the text. In a pipe each message is one plain line, for
grep and for scripts. On a terminal, `rich` fits it to the width. Wherever a line of text is taken, so is a `NextStep`,
and its command is never broken, so that it can be copied.
"""
