"""What a file that no source understands is written in, and which parts of it only people read."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.token import Comment

from webhook.files.sources.files import InputFile
from webhook.files.sources.mentions import MentionKind

LONGEST_LEXED = 200_000  # characters; lexers are slow, and past this a mention counts as a use
_PROSE = re.compile(
    r".*\.(?:md|mdx|markdown|rst|adoc|asciidoc)|(?:readme|changelog|changes|licen[cs]e|notice|notes)(?:\.txt)?",
    re.IGNORECASE,
)
_TEMPLATE_SUFFIX = re.compile(r"\.(?:tpl|tmpl|gotmpl|template|j2|jinja2?|in|erb|tftpl|envsubst)$")
_DOCKERFILE = re.compile(r"(?:^|[._-])(?:docker|container)file(?:$|[._-])", re.IGNORECASE)
_LEXED_AS = {"Tiltfile": "python", "Earthfile": "docker", "Jenkinsfile": "groovy"}
_CODE_IN_A_COMMENT = ("#@", "#!", "//go:")
_SCRIPT_LANGUAGES = ("Bash", "Batchfile", "PowerShell", "Makefile", "Groovy", "Text only")
_DESCRIPTIONS = {
    "Bash": "a script",
    "Batchfile": "a script",
    "PowerShell": "a script",
    "Makefile": "a Makefile",
    "JSON": "a JSON file",
    "YAML": "a YAML file",
    "Go": "a Go program",
    "Text only": "a text file",
}


def describe(file: InputFile, line: str) -> tuple[str, MentionKind]:
    name = PurePath(file.name).name
    language = lexer.name if (lexer := _lexer(file)) else "Text only"
    if name.endswith(".cue"):
        return "CUE code", MentionKind.OTHER
    if _TEMPLATE_SUFFIX.search(name) or (language in ("YAML", "JSON") and _holds_actions(file)):
        return "a template that is not rendered", MentionKind.TEMPLATE
    if language != "Docker":
        kind = MentionKind.SCRIPT if language in _SCRIPT_LANGUAGES else MentionKind.OTHER
        return _DESCRIPTIONS.get(language, f"{language} code"), kind
    if not line.upper().startswith(("HEALTHCHECK", "CMD")):
        return "a Dockerfile line that names the tool but does not install it", MentionKind.DOCKERFILE_LINE
    if "HEALTHCHECK" in file.text.upper():
        return "a HEALTHCHECK", MentionKind.HEALTHCHECK
    return "an image's command", MentionKind.OTHER


@lru_cache(maxsize=1)  # it is asked for each mention in turn, and a report may have thousands
def _holds_actions(file: InputFile) -> bool:
    return bool(re.search(r"\{[{%]|%\{|\n *\$\{", file.text))


def rendered_name(name: str) -> str:
    """What a template is usually called once it is filled in. Any other file keeps its name."""
    return _TEMPLATE_SUFFIX.sub("", name)


def is_named_like_a_dockerfile(name: str) -> bool:
    base = rendered_name(PurePath(name).name)
    may_be = base == "Earthfile" or _DOCKERFILE.search(base)  # finding a lexer is slow
    return bool(may_be and (lexer := _lexer_for(base)) and lexer.name == "Docker")


def is_prose(file: InputFile) -> bool:
    return bool(_PROSE.fullmatch(PurePath(file.name).name)) and not file.text.startswith("#!")


def only_read_by_people(file: InputFile, offsets: list[int]) -> set[int]:
    """Those of the offsets that are in prose or in a comment."""
    if is_prose(file):
        return set(offsets)
    lexed = [offset for offset in offsets if offset < LONGEST_LEXED]
    if file.name.endswith((".yaml", ".yml")):  # its lexer is the slowest, and its comments end with their line
        lexed = [offset for offset in lexed if "#" in file.text[file.text.rfind("\n", 0, offset) + 1 : offset]]
    return {offset for comment in _comments(file, max(lexed, default=-1)) for offset in lexed if offset in comment}


def _comments(file: InputFile, up_to: int) -> Iterator[range]:
    if not (lexer := _lexer(file)):
        return
    # Lexers know only \n, and the text must keep its length.
    text = file.text[:LONGEST_LEXED].replace("\r\n", " \n").replace("\r", "\n") + "\n"
    for start, token, value in lexer.get_tokens_unprocessed(text):
        if start > up_to:
            return
        if token in Comment and token not in (Comment.Preproc, Comment.PreprocFile):
            within_a_word = value.startswith("#") and text[start - 1 : start].strip()  # as in ${1#-}
            if not within_a_word and not value.lstrip().startswith(_CODE_IN_A_COMMENT):
                yield range(start, start + len(value))


def _lexer(file: InputFile) -> Lexer | None:
    shell = re.match(r"#!.*\b(?:ba|a|z)?sh\b", file.text[:100])
    return get_lexer_by_name("bash") if shell else _lexer_for(rendered_name(PurePath(file.name).name))


@cache
def _lexer_for(name: str) -> Lexer | None:
    if name in _LEXED_AS:
        return get_lexer_by_name(_LEXED_AS[name])
    if name.endswith(".cue"):  # Pygments does not know it, and its comments and strings are Go's
        return get_lexer_by_name("go")
    if found := find_lexer_class_for_filename(name):
        return found()
    return get_lexer_by_name("docker") if _DOCKERFILE.search(name) else None
