"""From the text of an exec handler in a template to the text of a native one, with its expressions and conditions."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from webhook.documents.elements import parse
from webhook.documents.splice import Splice, apply_splices, scalar_text
from webhook.documents.text import FileError
from webhook.files.helm.template import ACTION, STRING, Action, Block, actions, blocks, operand, operands, without
from webhook.kube.objects import dig
from webhook.kube.types import Container
from webhook.probes.rules.command import Call, read_command
from webhook.probes.rules.reasons import ReasonClass

MOST_CONDITIONS = 8  # each doubles the work
_FIRST_STAND_IN = 64900  # an expression is read as a port number that names it
_STAND_IN = re.compile(r"649\d\d")
_QUOTING = re.compile(r"\s*\|\s*(?:s?quote|toString)$|^s?quote\s+")
_VERB = re.compile(r"%[vsd]")


def could_be_native(call: Call) -> bool:
    """At least if someone vouches for it."""
    return all(objection.reason.kind == ReasonClass.UNPROVEN for objection in call.objections)


@dataclass(frozen=True)
class HandlerWriter:
    """Texts start at the handler's key, and their lines end with LF."""

    margin: str  # before the handler's key
    step: str  # one level of indentation
    container: Container
    timeout: int | None  # to add
    host: str  # an address from the values is native only with this host
    without_variables: Callable[[str], str | None]

    def native(self, text: str) -> str | None:
        """None if no branch of it can be native."""
        found = blocks(text)
        if len(found) > MOST_CONDITIONS:
            return None
        if not found:
            return self._unconditional(text)
        block = found[0]
        taken, other = _branches(text, block)
        # Only the body of a plain `with` can be written without its dot.
        rebinds = any(each.moves_dot for each in actions(text) if block.start < each.start < block.end)
        opaque = block.keyword == "range" or (block.keyword == "with" and (rebinds or ":=" in block.heads[0].code))
        if_true = None if opaque else self.native(taken)
        if_false = self.native(other)
        if if_true == if_false:
            return if_true
        kept = taken if block.keyword == "if" else text
        return self.either(block.heads[0].argument, if_true or kept, if_false or other)

    def either(self, condition: str, if_true: str, if_false: str = "") -> str:
        otherwise = ["{{- else }}", if_false] if if_false else []
        return f"\n{self.margin}".join([f"{{{{- if {condition} }}}}", if_true, *otherwise, "{{- end }}"])

    def _unconditional(self, original: str) -> str | None:
        if not (spelt := self.without_variables(original)):
            return None
        text = ACTION.sub(spell_out, spelt)
        codes: list[str] = []
        splices, host_code, whole_address = set(), "", False
        for action in actions(text):
            before, after = text[: action.start], text[action.end :]
            stand_in = str(_FIRST_STAND_IN + len(codes))
            codes.append(expression_of(action))
            if action.code.startswith("/*"):
                stand_in = ""
            elif not action.prints:  # what it assigns may be read further on
                return None
            elif re.search(r"""-addr[\s"',=-]*$""", before):
                host_code, whole_address = codes[-1], not after.startswith(":")
                stand_in = f"localhost:{stand_in}" if whole_address else "localhost"
            elif re.search(r"""-timeout[\s"',=-]*$""", before) and not after[:1].isalpha():
                stand_in = "1s"
            splices.add(Splice(action.start, action.end, stand_in))
        try:
            command = dig(parse("", self.margin + apply_splices(text, splices))[0].data, "exec", "command")
        except FileError:
            return None
        call = read_command([str(item) for item in command], self.container) if isinstance(command, list) else None
        if not call or not could_be_native(call):
            return None

        code_of = {str(_FIRST_STAND_IN + index): code for index, code in enumerate(codes)}
        port = str(call.port)
        if code := code_of.get(port):
            port = _action(f'splitList ":" {operand(code)} | last' if whole_address else code)
        fields = [f"port: {port}"]
        if call.service:
            fields.append(f"service: {_service(call.service, code_of)}")
        comments = re.findall(r"(?:^|\s)(#.*)", re.sub(rf"{STRING}|'[^'\n]*'", "", ACTION.sub("", text)))
        lines = [*comments, "grpc:", *(self.step + field for field in fields)]
        lines += [f"timeoutSeconds: {self.timeout}"] if self.timeout else []
        written = f"\n{self.margin}".join(lines)
        if not host_code:
            return written
        test = f"hasPrefix {json.dumps(self.host + ':')}" if whole_address else f"eq {json.dumps(self.host)}"
        return self.either(f"{test} (toString {operand(host_code)})", written, original)


def expression_of(action: Action) -> str:
    return _QUOTING.sub("", action.code)


def _action(code: str) -> str:
    return f"{{{{ {code} }}}}"


def _service(name: str, code_of: dict[str, str]) -> str:
    """Quoted, since a name such as 1 or on has to stay a string."""
    if name in code_of:
        return _action(f"{code_of[name]} | quote")
    if not any(number in name for number in code_of):
        return scalar_text(name)
    return _STAND_IN.sub(
        lambda match: _action(code_of[match[0]]) if match[0] in code_of else match[0], json.dumps(name)
    )


def spell_out(action: re.Match[str]) -> str:
    """An argument that printf builds, as text with an action for each verb."""
    code = _QUOTING.sub("", action[2])
    match operands(code):
        case ["printf", form, *words] if form.startswith('"-') and len(_VERB.findall(form)) == len(words):
            remaining = iter(words)
            spelt = _VERB.sub(lambda _: _action(next(remaining)), form)
            return spelt[1:-1] if code == action[2] else spelt
    return action[0]


def _branches(text: str, block: Block) -> tuple[str, str]:
    """The text where the block's first condition holds, and where it fails."""
    first, second, last = block.heads[0], block.heads[1], block.heads[-1]
    if block.keyword == "range":
        taken = text
    else:
        taken = without(text, second, last)
        if block.keyword == "with":
            body_end = len(text[: second.start].rstrip())
            taken = taken[: first.end] + _rebind(taken[first.end : body_end], first.argument) + taken[body_end:]
        taken = without(taken, first, first)
    if second is last:
        return taken, without(text, first, last)
    if second.argument:
        return taken, text[: first.start] + re.sub(r"else\s+", "", text[second.start :], count=1)
    return taken, without(without(text, last, last), first, second)


def _rebind(body: str, dot: str) -> str:
    """The body of a `with`, made to stand outside it."""

    def rebound(match: re.Match[str]) -> str:
        return match[0] if match[1] is None else operand(dot) + (f".{match[1]}" if match[1] else "")

    return ACTION.sub(lambda action: re.sub(rf"{STRING}|(?<![\w)$])\.(\w*)", rebound, action[0]), body)
