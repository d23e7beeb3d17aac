"""Accounting for every mention that no source has explained."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from webhook.sources.files import InputFile
from webhook.sources.harmless import checks_version, is_only_a_record, names_a_container
from webhook.sources.interface import Contents
from webhook.sources.languages import describe, is_dockerfile, only_read_by_people
from webhook.sources.mentions import Mention, MentionedLine, mentioned_lines
from webhook.sources.remedies import remedy_in_code
from webhook.sources.resource import Location

_SCRIPTS = ("a script", "a Makefile", "a text file", "Groovy code")


@dataclass
class Account:
    uses: list[Mention] = field(default_factory=list)
    passed_over: list[Location] = field(default_factory=list)  # they run nothing
    version_checks: list[Location] = field(default_factory=list)  # among those


def account_for(files: list[InputFile], collected: list[Contents]) -> Account:
    real_path = cache(os.path.realpath)

    def real(location: Location) -> Location:
        """A source may reach a file by another path than the search did."""
        return Location(real_path(location.file), location.line)

    explained = {real(location) for contents in collected for location in contents.explained}
    comments = {real(location) for contents in collected for location in contents.comments}
    described = {real(location): use for contents in collected for location, use in contents.uses.items()}
    account = Account()

    @cache
    def may_run_in_a_container(name: str) -> bool:
        """There, even a version check could stop the server once the binary is gone."""
        callers = (each.file for each in collected if each.resources or each.file in files)
        return any(name in file.text for file in callers if is_dockerfile(file) or "containers" in file.text)

    def add(file: InputFile, line: MentionedLine, use: Mention) -> None:
        only_version = use.what in _SCRIPTS and all(checks_version(file.text, offset) for offset in line.offsets)
        if only_version and not may_run_in_a_container(PurePath(file.name).name):
            account.passed_over.append(line.location)
            account.version_checks.append(line.location)
        else:
            account.uses.append(use)

    for file in files:
        unknown, is_record = [], is_only_a_record(file)
        for line in mentioned_lines(file):
            location = real(line.location)
            if location in explained:
                continue
            if is_record or names_a_container(file.text, line.offsets[0]):
                account.passed_over.append(line.location)
            elif location in described:
                add(file, line, described[location])
            elif location in comments:
                account.passed_over.append(line.location)
            else:
                unknown.append(line)
        if not unknown:
            continue
        harmless = only_read_by_people(file, [offset for line in unknown for offset in line.offsets])
        for line in unknown:
            if harmless.issuperset(line.offsets):
                account.passed_over.append(line.location)
            else:
                remedy = remedy_in_code(file.name, file.text, line.offsets[0])
                add(file, line, Mention(*line.location, line.text, describe(file, line.text), remedy=remedy))
    account.uses.sort()
    return account
