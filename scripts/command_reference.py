"""Prints docs/reference/commands.md from the program's own definitions of its commands and options."""

from collections.abc import Iterator
from enum import EnumType
from typing import Any

from typer.main import get_command

from tocsin.cli.main import app

HEAD = "# Command reference\n\n`make reference` writes this page from the program."


def sections(command: Any, name: str) -> Iterator[str]:
    parameters = [each for each in command.params if not each.hidden]
    arguments = [_usage(each) for each in parameters if each.param_type_name == "argument"]
    inner = getattr(command, "commands", {})
    if parameters or not inner or command.invoke_without_command:
        yield f"## `{' '.join([name, *arguments])}`"
        yield " ".join(command.help.split())
        if rows := [_row(each) for each in parameters if each.help or each.param_type_name == "option"]:
            yield "\n".join(["| Takes | Meaning |", "|---|---|", *rows])
    for word, each in inner.items():
        if not each.hidden:
            yield from sections(each, f"{name} {word}")


def _usage(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        value += "..." * (parameter.nargs == -1 and not value.endswith("..."))
        return value if parameter.required or value.startswith("[") else f"[{value}]"
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    kind = parameter.type_descriptor.annotation
    return (
        flags if parameter.is_flag else f"{flags} {'|'.join(kind) if isinstance(kind, EnumType) else value}"
    )


def _row(parameter: Any) -> str:
    is_stated = parameter.default not in (None, False, "", (), []) and not getattr(
        parameter, "is_flag", False
    )
    notes = [
        parameter.help,
        is_stated and f"Default: {parameter.default}.",
        parameter.envvar and f"Also `{parameter.envvar}`.",
        parameter.required and parameter.param_type_name == "option" and "Required.",
    ]
    cells = f"`{_usage(parameter)}`", " ".join(filter(None, notes))
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def page() -> str:
    return "\n\n".join([HEAD, *sections(get_command(app), "tocsin")]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
