"""Which statements of a RUN serve only the tool, and which of the others may depend on them."""

import re
import shlex
from dataclasses import replace

from webhook.files.dockerfile.disk import GO_FOLDERS
from webhook.files.dockerfile.instructions import Instruction, Word
from webhook.files.dockerfile.names import (
    OWN_VARIABLE,
    TOPIC,
    UPSTREAM,
    is_remote,
    is_tool_address,
    is_tool_file,
    standard_name,
)
from webhook.files.dockerfile.operands import FILE_COMMANDS, claim, dependence, handle, needs_folder, split
from webhook.files.dockerfile.programs import Effects, effects_of
from webhook.files.dockerfile.shell import Command, Statement, read_script
from webhook.files.dockerfile.steps import BuildState, Role, Step
from webhook.probes.rules.command import MENTION

SHELLS = {"sh", "bash", "ash", "dash"}
_PATH = ("/bin", "/usr/bin", "/usr/local/bin", "/go/bin")
_APK_OPTION = re.compile(r"--no-cache|-X|--repository(?:=.*)?")
_CONTROL = re.compile(r"(?:\[\[?|test|false|break|continue|sleep)(?: .*)?|exit [1-9]\d*", re.DOTALL)
_PREPARATION = re.compile(r"(?:apk|apt|apt-get|yum|dnf|microdnf|zypper|tdnf|install_packages|update-ca-\w+|go clean)\b")
# These name a folder only to work in it.
_FILLS_A_FOLDER = re.compile(r"(?:wget|curl|go|unzip|pip3?|npm|adduser|useradd|export)\b|tar (?:.* -|-?)[a-z]*x")


def trace_script(state: BuildState, step: Step, statements: list[Statement]) -> None:
    step.role, step.parts = Role.SEQUENCE, [_trace(state, step, each) for each in statements]


def trace_other(state: BuildState, step: Step, text: str, *, takes_any_files: bool = False) -> None:
    """A step that stays, and of which only the words are known."""
    state.read(step, text)
    words = words_of(state, text)
    if any(is_tool_address(word) or UPSTREAM.search(word) for word in words):
        step.role, step.problem = Role.INSTALL, "it installs the tool in a way whose effects are not known"
    for word in words:
        step.problem = step.problem or dependence(state.disk, path_of(state, word), takes_any_files=takes_any_files)


def words_of(state: BuildState, text: str) -> list[str]:
    return re.findall(r"[^\s;|&<>()=,`]+", state.expand(re.sub(r"(?m)^\s*#.*", "", text)))


def path_of(state: BuildState, word: str) -> str:
    """The file that a word may stand for, as a program or as an argument."""
    on_the_path = [path for folder in _PATH if (path := f"{folder}/{word}") in state.disk.own]
    return "/" if word == "go" else min(on_the_path, default=state.path(re.sub(r"^-\w(?=/)", "", word)))


def _trace(state: BuildState, parent: Step, statement: Statement) -> Step:
    step = Step(parent.instruction, statement.word, joint=statement.joint)
    if statement.parts:
        _trace_group(state.fork() if statement.subshell else state, step, statement)
        return step
    commands = statement.commands
    if commands and all(_is_query(state, each) for each in statement.substitutions):
        _run(state, step, commands)
    if step.role in (Role.WORK, Role.PREPARATION):
        fills = commands and all(_FILLS_A_FOLDER.match(" ".join(word.text for word in each.words)) for each in commands)
        trace_other(state, step, step.word.text, takes_any_files=bool(fills) and "*" not in step.word.text)
        if re.search(r"\b(?:rm|rmdir|mv|find)\b", step.word.text):
            state.disk.files.clear()
    elif not step.parts:
        state.read(step, step.word.text)
    for each in step.walk():
        if each.role in (Role.WORK, Role.PREPARATION) and not each.problem:
            if folder := next((each for each in state.disk.owed if each not in GO_FOLDERS), None):
                each.problem = needs_folder(folder)
            elif state.detour:
                each.problem = "it works among the tool's sources"
        elif not each.is_the_tools and not step.parts and (statement.substitutions or "*" in each.word.text):
            trace_other(state, each, re.sub(r"\S*://\S*|\S*grpc-ecosystem\S*", "", each.word.text))
    return step


def _trace_group(state: BuildState, step: Step, statement: Statement) -> None:
    conditional = state.conditional
    state.conditional |= not statement.chain or any(each.joint and each.joint.text == "||" for each in statement.parts)
    step.role = Role.SEQUENCE if statement.chain else Role.BLOCK
    for heading in statement.headings:
        trace_other(state, step, heading.text)
    step.parts = [_trace(state, step, each) for each in statement.parts]
    if not all(_is_query(state, each) for each in statement.substitutions):
        step.parts.append(Step(step.instruction, statement.headings[0]))
    state.conditional = conditional


def _effects(state: BuildState, commands: list[Command]) -> Effects | None:
    total = Effects()
    for command in commands:
        own = state.fork()
        for name, _, value in (each.text.partition("=") for each in command.assignments):
            own.variables[name] = state.expand(value), Step(Instruction(), command.assignments[0])
        found = effects_of([state.expand(word.text) for word in command.words], own) if command.words else None
        if not found or any(operator not in (">", "<") for operator, _ in command.redirects):
            return None
        for operator, word in command.redirects:
            (found.writes if operator == ">" else found.checks).append(state.expand(word.text))
        total.addresses += found.addresses
        total.checks += found.checks
        total.writes += found.writes
        total.folders += found.folders
        total.leftovers += found.leftovers
        total.source |= found.source
        total.checksum |= found.checksum
    return total


def _is_query(state: BuildState, statement: Statement) -> bool:
    """Whether a command substitution only prints."""
    effects = _effects(state, statement.commands) if statement.commands else None
    if effects and any(map(is_tool_address, effects.addresses)):
        state.disk.leftovers.update(effects.leftovers)
    return bool(effects and not effects.writes)


def _run(state: BuildState, step: Step, commands: list[Command]) -> None:
    for command in commands:
        while len(command.words) > 1 and command.words[0].text == "sudo":
            del command.words[0]
    first = commands[0]
    program, *arguments = [state.expand(word.text) for word in first.words] or ["export"]
    program = standard_name(program)
    line, alone = " ".join([program, *arguments]), len(commands) == 1 and not first.redirects
    options = [each for each in arguments if each.startswith("-")]
    if alone and line == "export":
        _assign(state, step, first)
    elif ((effects := _effects(state, commands)) and _apply(state, step, effects)) or not alone:
        return
    elif program == "set" or (program == "cd" and len(arguments) == 1):
        step.role = Role.DEFINITION
        if program == "cd":
            step.problem = dependence(state.disk, state.path(arguments[0]), takes_any_files=True)
            state.enter(step, arguments[0])
            step.problem = "" if step.is_the_tools else step.problem
    elif program in FILE_COMMANDS and all(re.fullmatch(FILE_COMMANDS[program], each) for each in options):
        handle(step, state, first.words, program)
    elif line.startswith("apk add") and "--no-cache" in options and all(map(_APK_OPTION.fullmatch, options)):
        for part, name in zip(split(step, state, first.words)[1:], arguments, strict=True):
            if name not in ("add", *options) and not is_remote(name):
                part.role = Role.INSTALL if is_tool_file(re.split("[=~]", name)[0]) else Role.PREPARATION
    elif _PREPARATION.match(line):
        step.role = Role.PREPARATION
        if any(is_tool_file(each.partition("=")[0]) for each in arguments):
            step.role, step.problem = Role.INSTALL, "the package may bring in more than the tool"
    elif program in SHELLS and len(arguments) == 2 and re.fullmatch(r"-\w*c", arguments[0]):
        _run_quoted(state, step, first.words[2])
    elif program in ("echo", "printf", "true", ":"):
        step.role = Role.HANDLING if TOPIC.search(step.word.text) and not state.conditional else Role.INERT
    elif _CONTROL.fullmatch(line):
        step.role = Role.CONTROL
        trace_other(state, step, " ".join(arguments))


def _apply(state: BuildState, step: Step, effects: Effects) -> bool:
    """Whether the command is the tool's."""
    disk, writes = state.disk, [state.path(each) for each in effects.writes]
    checks_it = bool(effects.checks) and all(disk.is_own(state.path(each)) for each in effects.checks)
    from_it = bool(effects.addresses) and all(map(is_tool_address, effects.addresses))
    to_it = len(effects.addresses) == len(writes) == 1 and is_tool_file(writes[0])
    if from_it or to_it or (checks_it and state.detour and writes):
        step.role = Role.INSTALL
    elif checks_it and not effects.addresses and (effects.checksum or not writes):
        step.role = Role.HANDLING
    else:
        for path in writes if not state.conditional else ():
            disk.add_file(path)
        for folder in GO_FOLDERS.intersection(effects.folders):
            disk.add_folder(folder, "")
        return False
    disk.leftovers.update(effects.leftovers)
    for folder in effects.folders:
        disk.owe(state.path(folder), step.start, "" if folder in GO_FOLDERS else "RUN")
    for path in writes:
        claim(step, state, path, binary=step.role is Role.INSTALL and not effects.source)
    return True


def _assign(state: BuildState, step: Step, command: Command) -> None:
    step.role, step.private = Role.DEFINITION, bool(command.assignments)
    state.read(step, step.word.text)
    for name, _, text in (each.text.partition("=") for each in command.assignments):
        value, earlier = state.expand(text), state.expand(f"${name}")
        differs = (
            state.conditional and name in state.variables and MENTION.search(value) and not MENTION.search(earlier)
        )
        state.define(step, name, None if differs else value)
        step.private &= bool(OWN_VARIABLE.search(name) or MENTION.search(value))


def _run_quoted(state: BuildState, step: Step, quoted: Word) -> None:
    """A script within quotes goes whole or not at all."""
    try:
        script = " ".join(shlex.split(quoted.text))
    except ValueError:
        return
    inner = Step(replace(step.instruction, text=script, offsets=[step.start] * len(script), exec_form=False), quoted)
    trace_script(state.fork(), inner, read_script(Word(0, len(script), script)))
    roles = {each.role for each in inner.walk()}
    step.problem = max(each.problem for each in inner.walk())
    if roles & {Role.INSTALL, Role.HANDLING}:
        step.role = Role.INSTALL if Role.INSTALL in roles else Role.HANDLING
        inner.remove()
        if roles & {Role.WORK, Role.PREPARATION}:
            step.problem = "a quoted script handles the tool and does other work too"
