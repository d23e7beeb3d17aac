"""The image's commands that run the tool without spelling its name."""

import posixpath

from webhook.files.dockerfile.script import path_of, words_of
from webhook.files.dockerfile.steps import Build, Scope, Step
from webhook.probes.rules.command import MENTION


def indirect_uses(build: Build) -> dict[Step, str]:
    """Each with the word that stands for the tool. They run on the finished image, wherever they are written."""
    return {
        step: word
        for stage in build.stages
        for step in stage.commands.values()
        if not MENTION.search(step.word.text)
        for word in words_of(stage.scope, " ".join(each.text for each in step.instruction.arguments))
        if _is_the_binary(stage.scope, word)
    }


def _is_the_binary(scope: Scope, word: str) -> bool:
    path = path_of(scope, word)
    names_a_file = posixpath.basename(path).strip("*")  # unlike a class path, which takes a whole folder
    matches = scope.disk.covered(path).items() if names_a_file else ()
    return any(each == match and scope.disk.own[each] for each, match in matches)
