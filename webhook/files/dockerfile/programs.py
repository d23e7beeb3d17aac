"""The programs whose effects are known. One with an option that is not listed here is unknown too."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from getopt import GetoptError, gnu_getopt

from webhook.files.dockerfile.disk import lineage
from webhook.files.dockerfile.names import is_remote, is_tool_address, is_tool_file, standard_name
from webhook.files.dockerfile.steps import BuildState

_OPTIONS = {
    "wget": (
        "qcvS4n:t:T:O:P:",
        "quiet no-verbose no-check-certificate no-hsts https-only show-progress retry-connrefused progress= tries= "
        "timeout= waitretry= header= secure-protocol= output-document= directory-prefix=",
    ),
    "curl": (
        "fsSLkv4#Oo:H:m:",
        "fail silent show-error location insecure progress-bar tlsv1.2 tlsv1.3 retry-all-errors retry-connrefused "
        "create-dirs remote-name proto= retry= retry-delay= connect-timeout= max-time= header= output= output-dir=",
    ),
    "git": ("qvb:", "quiet single-branch depth= branch="),
}
_FILTERS = {"jq", "grep", "cut", "sed", "awk", "tr", "head", "tail", "cat", "echo", "printf", "uname", "arch"}
_QUERY = re.compile(r"(?:dpkg|apk) --print-arch\w*|go env \w+|go list .*")
_WRITING_FILTER = re.compile(r"sed .*(?: |^)(?:-\w*i|--in)|sed -\w*i|sed .*\bw |awk .*(?:>|\||system)")
_CHECKSUM_LINE = re.compile(r"(?:[0-9a-fA-F]{32,}|\$\S+|\$\(.*\)) +\*?(\S+)")
_LOOK = re.compile(r"(?:ls(?: -\w+)*|file|stat|which|command -v|test -[efsx]|\[ -[efsx]) (\S+)")
_GO_CACHES = ("GOCACHE", "GOMODCACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
_GO_FLAG = re.compile(r"-(?:[auvx]|trimpath|(?:tags|ldflags|buildvcs|mod|o)(?:=.*)?)", re.DOTALL)


@dataclass
class Effects:
    """All that a command does. Paths are as it spells them."""

    addresses: list[str] = field(default_factory=list)  # that it downloads
    checks: list[str] = field(default_factory=list)  # files that it needs
    writes: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # that it makes if they are absent
    leftovers: list[str] = field(default_factory=list)  # patterns of the caches that it may make on the side
    source: bool = False  # what it writes is not the binary
    checksum: bool = False


def effects_of(words: list[str], state: BuildState) -> Effects | None:
    program, arguments, line = standard_name(words[0]), words[1:], " ".join(words)
    operands = [each for each in arguments if not each.startswith("-")]
    if arguments in (["--version"], ["-version"]):
        return Effects(checks=[_look_up(words[0], state)])
    if (look := _LOOK.fullmatch(line)) and not state.disk.may_lack_it:
        return Effects(checks=[_look_up(look[1], state) if program in ("which", "command") else look[1]])
    if program == "xargs" and (call := next((at for at, each in enumerate(words) if each in ("wget", "curl")), 0)):
        found = effects_of([each for each in words[call:] if each != "{}"], state)
        return found if found and found.writes else None
    if re.fullmatch(r"(?:sha\d+|md5)sum", program):
        return Effects(checks=operands, checksum=True)
    if program == "tee" and operands == arguments:
        return Effects(writes=operands)
    if _QUERY.fullmatch(line):
        return Effects()
    if program in _FILTERS and not _WRITING_FILTER.match(line):
        return _filter(program, operands, state)
    if program == "go":
        found = _go(arguments, state)
        return found and replace(found, leftovers=_go_leftovers(state))
    if program not in _OPTIONS:
        return None
    try:
        options, operands = gnu_getopt(arguments, _OPTIONS[program][0], _OPTIONS[program][1].split())
    except GetoptError:
        return None
    if len(dict(options)) < len(options) and {"-o", "-O"} & {name for name, _ in options} and len(operands) > 1:
        return None
    found = _git(operands, state) if program == "git" else _download(program, dict(options), operands)
    if found and program == "wget" and "--no-hsts" not in arguments:
        found.leftovers = ["*/.wget-hsts", *_at_home(state, ".wget-hsts")]
    return found


def _at_home(state: BuildState, *names: str) -> list[str]:
    homes = state.expand("$HOME"), "/root", f"/home/{state.user.partition(':')[0]}"
    return [posixpath.join(home, name) for home in homes for name in names]


def _go_leftovers(state: BuildState) -> list[str]:
    """The base image may have set the home, GOPATH and working directory, and a script may ask Go for its folders."""
    anywhere = [
        "*/.cache",
        "*/.config",
        "*/go/pkg",
        "*/go/src/github.com/grpc-ecosystem",
        "/pkg",
        "*GOCACHE*",
        "*GOMODCACHE*",
        "*GOPATH*",
    ]
    chosen = [state.path(state.expand(f"${name}")) for name in _GO_CACHES if name in state.variables]
    made = [each for path in chosen for each in lineage(path) if each == path or each not in state.disk.folders]
    return [*anywhere, *made, state.expand("$GOPATH/pkg"), *_at_home(state, ".cache", ".config", "go")]


def _look_up(program: str, state: BuildState) -> str:
    on_the_path = (path for path in state.disk.own if path.endswith(f"/{program}"))
    return program if "/" in program else next(on_the_path, f"/bin/{program}")


def _filter(program: str, operands: list[str], state: BuildState) -> Effects:
    if program in ("echo", "printf"):
        line = _CHECKSUM_LINE.fullmatch(" ".join(word for word in operands if "%s" not in word).removesuffix("\\n"))
        return Effects(checks=[line[1]], checksum=True) if line else Effects()
    files = operands if program == "cat" else operands[1:] if program in ("grep", "awk", "sed") else []
    return Effects(checks=files, checksum=bool(files) and not any(state.disk.own.get(state.path(f), 1) for f in files))


def _download(program: str, options: dict[str, str], addresses: list[str]) -> Effects | None:
    if len(addresses) > 1 or any(re.search(r"\s", re.sub(r"\$\(.*\)|`.*`", "", each)) for each in addresses):
        return None
    own_name = posixpath.basename(addresses[0]) if addresses else "-"
    if program == "wget":
        chosen = options.get("-O") or options.get("--output-document")
        folder = "" if chosen else options.get("-P") or options.get("--directory-prefix", "")
        output, makes_folders = chosen or own_name, bool(folder)
    else:
        output = options.get("-o") or options.get("--output") or "-"
        output = own_name if {"-O", "--remote-name"} & options.keys() else output
        folder, makes_folders = options.get("--output-dir", ""), "--create-dirs" in options
    writes = [] if output in ("-", "/dev/null") else [posixpath.join(folder, output)]
    folders = [posixpath.dirname(each) for each in writes if makes_folders]
    is_checksum = bool(re.search(r"(?:sums?|sha\d+)(?:\.txt)?$", own_name, re.IGNORECASE))
    return Effects(addresses, [], writes, folders, source=is_checksum)


def _git(operands: list[str], state: BuildState) -> Effects | None:
    if operands[:1] == ["clone"] and len(operands) in (2, 3):
        folder = operands[2] if operands[2:] else posixpath.basename(operands[1]).removesuffix(".git")
        return Effects([operands[1]], [], [folder], [posixpath.dirname(folder)], source=True)
    return Effects(checks=["."]) if state.detour and operands[:1] in (["checkout"], ["fetch"]) else None


def _go(arguments: list[str], state: BuildState) -> Effects | None:
    if state.detour and arguments == ["mod", "download"]:
        return Effects(checks=["."])
    packages, output, rest = [], "", iter(arguments[1:])
    for word in rest:
        if not word.startswith("-"):
            packages.append(word)
        elif not _GO_FLAG.fullmatch(word):
            return None
        elif word in ("-o", "-tags", "-ldflags", "-mod") or word.startswith("-o="):
            value = word[3:] if "=" in word else next(rest, "")
            output = value if word.startswith("-o") else output
    modules = list(filter(is_remote, packages))
    # Without a version, another module's go.mod decides or changes, which matters only for other packages.
    only_the_tool = bool(packages) and all(map(is_tool_address, packages))
    is_pinned = state.detour or (modules == packages and "@" in "".join(modules))
    if (arguments[:1] == ["install"] and is_pinned) or (arguments[:1] in (["install"], ["get"]) and only_the_tool):
        output = state.expand("$GOBIN/" if "GOBIN" in state.variables else "$GOPATH/bin/")
    elif arguments[:1] != ["build"] or not (output or state.detour):
        return None
    if not output or output.endswith("/") or state.disk.is_folder(state.path(output)):
        is_ours = state.detour or any(map(is_tool_address, modules))
        output = posixpath.join(output, "grpc-health-probe" if is_ours else posixpath.basename("".join(packages[-1:])))
    folders = [posixpath.dirname(output)]
    is_own_build = len(packages) < 2 and is_tool_file(output)
    return Effects(modules or (packages or ["."]) * is_own_build, ["."] if state.detour else [], [output], folders)
