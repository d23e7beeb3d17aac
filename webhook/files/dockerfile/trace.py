"""Follows the tool through a Dockerfile's instructions and stages."""

import posixpath
import re
from dataclasses import replace
from fnmatch import filter as matching

from webhook.files.dockerfile.disk import IN_THE_TOOLS_IMAGE, Disk
from webhook.files.dockerfile.instructions import Instruction, Obstacle, read_instructions
from webhook.files.dockerfile.names import OWN_VARIABLE, is_remote, is_tool_file
from webhook.files.dockerfile.operands import dependence, split, transfer
from webhook.files.dockerfile.script import SHELLS, trace_other, trace_script
from webhook.files.dockerfile.shell import Command, Statement, read_script
from webhook.files.dockerfile.steps import VARIABLE, Build, BuildState, Role, Stage, Step
from webhook.probes.rules.command import MENTION

FROM_FLAG = re.compile(r"""(?:--|[=,]["']?)from=["']?([^\s,"']+)""", re.IGNORECASE)


def trace(text: str) -> Build:
    tracer = _Tracer()
    for instruction in read_instructions(text):
        tracer.add(Step(instruction, instruction.word(0, len(instruction.text))))
    if not tracer.build.stages:
        raise Obstacle(0, "it has no FROM")
    for pattern, steps in tracer.references.items():
        for name in matching(tracer.stages, pattern) if "*" in pattern else {pattern} & tracer.stages.keys():
            tracer.stages[name].referrers += steps
    return tracer.build


class _Tracer:
    def __init__(self) -> None:
        self.build = Build()
        self.globals = self.state = BuildState(Disk.of_image("scratch"))
        self.stages: dict[str, Stage] = {}
        self.references: dict[str, list[Step]] = {}  # by the pattern of the names that they may stand for

    def add(self, step: Step) -> None:
        instruction, state = step.instruction, self.state
        keyword = instruction.keyword
        self.build.instructions.append(step)
        if keyword == "FROM":
            self._start_stage(step)
            return
        if self.build.stages:
            self.build.stages[-1].steps.append(step)
        elif keyword != "ARG":
            raise Obstacle(step.start, "this line comes before FROM")
        state.read(step, " ".join(flag.text for flag in instruction.flags))
        origins = self._origins(step)
        if keyword in ("ARG", "ENV"):
            self._define(step)
        elif keyword in ("COPY", "ADD") and not instruction.heredocs and len(instruction.arguments) > 1:
            self._copy(step, origins)
            return
        elif keyword == "RUN":
            self.build.shells[step] = state.shell
            if state.shell == "sh" and not instruction.exec_form:
                state.disk.confirm("/bin")  # it holds the shell
            trace_script(state.fork(), step, _statements(instruction, state.shell))
        else:
            self._set(step)
        if any(origin.own for origin in origins):
            step.problem = "it reads a stage or image that holds the tool"

    def _start_stage(self, step: Step) -> None:
        image, *alias = (word.text for word in step.instruction.arguments)
        self.globals.read(step, step.word.text)
        parents = self._stages_called(step, image, self.globals.expand(image))
        image = self.globals.expand(image)
        stage = Stage(alias[-1].lower() if alias else "", [step], BuildState(_disk_of(image, step)))
        if parents:
            stage.parent = max(parents, key=lambda each: len(each.state.disk.own))
            state, stage.commands = stage.parent.state, stage.parent.commands.copy()
            stage.state = replace(state, disk=state.disk.copy(), variables=state.variables.copy())
        step.role = Role.INSTALL if not parents and is_tool_file(image) else Role.INERT
        self.build.stages.append(stage)
        self.stages[stage.name] = stage
        self.state = stage.state

    def _stages_called(self, step: Step, written: str, name: str) -> list[Stage]:
        """Several, if the name holds a variable such as TARGETARCH. With none, it is an image."""
        # A build argument may choose another stage than its default does.
        choice, pattern = VARIABLE.sub("*", written).lower(), VARIABLE.sub("*", name).lower()
        for each in {choice, pattern} - {"*"}:
            self.references.setdefault(each, []).append(step)
        names = matching(self.stages, pattern) if "*" in pattern and pattern != "*" else [pattern]
        found = [self.stages[each] for each in names if each and each in self.stages]
        if not found and name != "scratch":
            self.build.images.append(name)
        return found

    def _origins(self, step: Step) -> list[Disk]:
        """The other file systems that the step reads."""
        instruction, stages = step.instruction, self.build.stages
        is_deferred = instruction.keyword == "ONBUILD"
        disks = []
        for flag in instruction.arguments if is_deferred else instruction.flags:
            for found in FROM_FLAG.finditer(flag.text):
                self.globals.read(step, found[1])
                name = self.globals.expand(self.state.expand(found[1]))
                if re.fullmatch(r"\d{1,4}", name) and int(name) < len(stages):
                    word = instruction.word(flag.start + found.start(1), flag.start + found.end(1))
                    self.build.indexes += [] if is_deferred else [(step, word, int(name))]
                    stages[int(name)].referrers.append(step)
                    disks.append(stages[int(name)].state.disk)
                else:
                    called = self._stages_called(step, found[1], name)
                    disks += [each.state.disk for each in called] or [_disk_of(name, step)]
        return disks

    def _define(self, step: Step) -> None:
        state, instruction = self.state, step.instruction
        words, is_env = instruction.arguments, instruction.keyword == "ENV"
        spaced = is_env and "=" not in words[0].text
        for pair in split(step, state, [instruction.word(words[0].start, words[-1].end)] if spaced else words):
            name, *given = re.split(r"\s+" if spaced else "=", pair.word.text, maxsplit=1)
            value = state.expand(given[0]) if given else None
            if not given and name in self.globals.variables:
                self.globals.read(pair, f"${name}")
                value = self.globals.variables[name][0]
            state.define(pair, name, value)
            names_it = bool(value and is_tool_file(value) and " " not in value)
            pair.role = Role.DEFINITION
            pair.private = bool(OWN_VARIABLE.search(name) or names_it or state is self.globals)
            if is_env and names_it and not is_remote(value or "") and not MENTION.search(name):
                pair.private, pair.problem = False, f"a script may run the tool as ${name}, which cannot be seen"

    def _copy(self, step: Step, origins: list[Disk]) -> None:
        flags = [flag.text for flag in step.instruction.flags]
        origin = max(origins, key=lambda each: len(each.own), default=None)
        *sources, _ = operands = split(step, self.state, step.instruction.arguments)
        manner = " ".join(sorted(each for each in flags if re.match("--chown|--chmod=(?!0?755)", each)))
        transfer(self.state, operands, origin, manner)
        if origin and origin.image and not origin.own and any(each.role is Role.INSTALL for each in sources):
            self.build.tool_origins.append(origin.image)
        for source in sources:
            if source.is_the_tools and not all(re.match("--(?:from|chown|chmod|checksum|link)", f) for f in flags):
                source.problem = "the effects of its options are not known"

    def _set(self, step: Step) -> None:
        state, instruction = self.state, step.instruction
        keyword, text = instruction.keyword, instruction.text[instruction.arguments[0].start :]
        state.read(step, text)
        value = state.expand(text)
        if keyword in ("HEALTHCHECK", "CMD", "ENTRYPOINT"):
            self.build.stages[-1].commands[keyword] = step
        if keyword == "WORKDIR":
            step.role = Role.PREPARATION
            state.enter(step, value)
            if not step.is_the_tools:
                state.disk.add_folder(state.cwd, "" if state.user in ("root", "0") else "WORKDIR")
                step.problem = step.problem or dependence(state.disk, state.cwd, takes_any_files=True)
        elif keyword in ("USER", "SHELL", "LABEL", "MAINTAINER"):
            step.role = Role.INERT
            state.user = value if keyword == "USER" else state.user
            state.shell = re.sub(r"[\[\],]", " ", value) if keyword == "SHELL" else state.shell
        elif keyword in ("ONBUILD", "COPY", "ADD") or not MENTION.search(text):  # or it is reported as a use
            words = " ".join(each.text for each in instruction.arguments) if instruction.exec_form else text
            trace_other(state, step, words, takes_any_files=True)


def _disk_of(image: str, step: Step) -> Disk:
    disk = Disk.of_image(image)
    if is_tool_file(image):
        disk.add_own(IN_THE_TOOLS_IMAGE, step.start, binary=True)
    return disk


def _statements(instruction: Instruction, shell: str) -> list[Statement]:
    words = instruction.arguments
    if instruction.exec_form:
        return [Statement(instruction.word(words[0].start, words[-1].end), [Command(list(words))])]
    script = instruction.word(words[0].start, len(instruction.text))
    programs = shell.split()[:1]
    if instruction.heredocs:
        body, *others = instruction.heredocs
        programs += [word.text for word in words if not word.text.startswith(("<<", "-"))]
        # One shell would expand the variables before the next reads the script.
        is_expanded = programs[1:] and "$" in body.text and not re.search(r"""<<-?\s*["']""", script.text)
        programs += re.findall(r"\A\s*#!\s*(?:\S*/env\s+)?(\S+)", body.text)
        if others or is_expanded or not {posixpath.basename(each) for each in programs} <= SHELLS:
            return [Statement(script)]
        script = body
    return read_script(script) if {posixpath.basename(each) for each in programs} <= SHELLS else [Statement(script)]
