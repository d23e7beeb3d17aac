"""Every command, flag and choice. It is a script too, so that `capture` can run it on a release's code."""

import re

import typer

from webhook.cli.main import app


def commands():
    root, lines = typer.main.get_command(app), set()
    for name, command in {"podwright": root, **root.commands}.items():
        lines.add(name)
        lines |= {f"{name} {flag}" for flag in root.context_settings["help_option_names"]}
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                lines.add(f"{name} ARGUMENT{'...' if parameter.nargs == -1 else ''}")
                continue
            usage, _ = parameter.get_help_record(typer.Context(command))
            choices = re.findall(r"[-\w]+", usage.split()[-1]) if "|" in usage else ()
            for flag in parameter.opts:
                lines.add(f"{name} {flag}" if parameter.is_flag else f"{name} {flag} VALUE")
                lines |= {f"{name} {flag} {choice}" for choice in choices}
                if parameter.multiple:
                    lines.add(f"{name} {flag} is repeatable")
                if parameter.default:
                    lines.add(f"{name} {flag} defaults to {parameter.default}")
    return lines


if __name__ == "__main__":
    print("\n".join(commands()))
