"""The script of a RUN, as a tree of statements."""

import re
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from webhook.files.dockerfile.instructions import Word

_PARSER = Parser(Language(tree_sitter_bash.language()))
_BRANCHING = {"if_statement", "case_statement", "for_statement", "while_statement", "subshell", "compound_statement"}
_CLAUSES = {"elif_clause", "else_clause", "case_item", "do_group"}
_HEADINGS = {"value", "variable"}  # the subject of a case, its patterns, and what a loop runs over


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    assignments: list[Word] = field(default_factory=list)
    redirects: list[tuple[str, Word]] = field(default_factory=list)


@dataclass
class Statement:
    """A pipeline or a group of others. With neither, it is syntax that is not looked into."""

    word: Word
    commands: list[Command] = field(default_factory=list)
    parts: list["Statement"] = field(default_factory=list)
    headings: list[Word] = field(default_factory=list)
    substitutions: list["Statement"] = field(default_factory=list)  # what $(...) runs, at any depth
    joint: Word | None = None  # the operator before it
    subshell: bool = False
    chain: bool = False  # of && and ||


def read_script(script: Word) -> list[Statement]:
    root = _PARSER.parse(b" " * script.start + script.text.encode()).root_node
    return [Statement(script)] if root.has_error else _group(root).parts


def _word(node: Node) -> Word:
    return Word(node.start_byte, node.end_byte, (node.text or b"").decode())


def _group(node: Node) -> Statement:
    group, joint = Statement(_word(node), subshell=node.type == "subshell"), None
    headings = {each.id for name in _HEADINGS for each in node.children_by_field_name(name)}
    for child in node.children:
        if child.id in headings:
            group.headings.append(_word(child))
            group.substitutions += _substitutions(child)
        elif child.type in (";", "&"):
            joint = _word(child)
        elif child.is_named and child.type != "comment":
            chain = _chain(child)
            group.parts.append(chain[0] if len(chain) == 1 else Statement(_word(child), parts=chain, chain=True))
            group.parts[-1].joint, joint = joint, None
    return group


def _substitutions(node: Node) -> list[Statement]:
    if node.type in ("command_substitution", "process_substitution"):
        return [each for part in _group(node).parts for each in (part, *part.substitutions)]
    if not re.search(rb"[(`]", node.text or b""):
        return []
    return [each for child in node.children for each in _substitutions(child)]


def _chain(node: Node) -> list[Statement]:
    """The links of `a && b || c`."""
    tails = []
    while node.type == "list":
        node, operator, right = (child for child in node.children if child.type != "comment")
        tails.append(_chain(right))
        tails[-1][0].joint = _word(operator)
    return [link for links in [_links(node), *reversed(tails)] for link in links]


def _links(node: Node) -> list[Statement]:
    parts = [child for child in node.children if child.type != "comment"]
    if node.type == "redirected_statement" and all(part.type == "file_redirect" for part in parts[1:]):
        # The grammar hangs a redirect on the whole chain before it, and the shell on its last command.
        chain = _chain(parts[0])
        last, whole = chain[-1], _word(node)
        last.word = Word(last.word.start, whole.end, whole.text[last.word.start - whole.start :])
        last.parts = []
        last.substitutions += [each for part in parts[1:] for each in _substitutions(part)]
        for command in last.commands[-1:]:
            for redirect in parts[1:]:
                _add_redirect(command, redirect)
        return chain
    if node.type == "pipeline":
        return _pipe(_word(node), parts[::2])
    if node.type in _BRANCHING | _CLAUSES:
        return [_group(node)]
    commands = []
    if node.type == "test_command":
        commands = [Command([_word(part) for part in parts[:-1]])]
    elif node.type == "variable_assignment":
        commands = [Command(assignments=[_word(node)])]
    elif node.type in ("command", "declaration_command", "variable_assignments"):
        commands = [_command(parts)]
    return [Statement(_word(node), commands, substitutions=_substitutions(node))]


def _pipe(whole: Word, members: list[Node]) -> list[Statement]:
    """The grammar may hang a chain on either side of a pipe."""
    chain = _chain(members[0])
    for member in members[1:]:
        left, (right, *after) = chain.pop(), _chain(member)
        text = whole.text[left.word.start - whole.start : right.word.end - whole.start]
        commands = left.commands + right.commands if left.commands and right.commands else []
        word, inner = Word(left.word.start, right.word.end, text), left.substitutions + right.substitutions
        chain += [Statement(word, commands, substitutions=inner, joint=left.joint), *after]
    return chain


def _command(parts: list[Node]) -> Command:
    command = Command()
    for part in parts:
        if part.type == "variable_assignment":
            command.assignments.append(_word(part))
        elif part.type == "file_redirect":
            _add_redirect(command, part)
        else:
            command.words.append(_word(part))
    return command


def _add_redirect(command: Command, node: Node) -> None:
    operator = next(child.type for child in node.children if not child.is_named)
    targets = [_word(child) for child in node.children_by_field_name("destination")]
    if targets and not re.fullmatch(r"/dev/null|&[12]", "&" * operator.endswith("&") + targets[0].text):
        command.redirects.append((operator, targets[0]))
    command.words += targets[1:]
