"""Which files that were found in a folder are worth parsing, and which of them deserve an error."""

import re

from webhook.files.sources.files import InputFile

# The patterns that meet every file each start with a word, which is what makes them quick.
_KIND = re.compile(rb"kind[\"']?\s*:")
_BEARS_ON_PROBES = (
    re.compile(rb"kind[\"']?\s*:\s*[\"']?namespace"),
    re.compile(rb"exec[\"']?\s*:\s*(?:[*&#]|[{\s\"']*command)"),  # a script that may call the tool
    re.compile(rb"podwright\.dev/"),
)
_DEFINITION = re.compile(rb"kind: *customresourcedefinition")
_OUTERMOST_KIND = re.compile(r"\nkind: *(\S*)")
_API_VERSION = re.compile(rb"apiversion[\"']?\s*:")
_NOT_YET_A_MANIFEST = re.compile(rb"\{\{|\{%|<%|#@|enc\[|%\{|\n *\$\{")  # Go, Jinja, ERB, ytt, SOPS, Terraform
_VARIABLE = re.compile(rb"\$\{?[a-z_]")
_AUTOCONF_VARIABLE = re.compile(rb"@\w+@")


def bears_on_probes(file: InputFile) -> bool:
    return file.holds(*_BEARS_ON_PROBES)


def may_hold_objects(file: InputFile) -> bool:
    return file.holds(_KIND)


def only_defines_resources(file: InputFile) -> bool:
    """CustomResourceDefinitions are the largest manifests by far, and nothing is judged in them."""
    if not file.holds(_DEFINITION):
        return False
    kinds = _OUTERMOST_KIND.findall(f"\n{file.text}")
    return set(kinds) == {"CustomResourceDefinition"} and len(kinds) > file.text.strip("-\r\n").count("\n---")


def holds_template_syntax(file: InputFile) -> bool:
    return file.holds(_NOT_YET_A_MANIFEST, _VARIABLE, _AUTOCONF_VARIABLE)


def is_meant_as_a_manifest(file: InputFile) -> bool:
    """Of a file that does not parse: whether it is broken, rather than a template or something else altogether."""
    if not file.holds(_API_VERSION) or not file.holds(_KIND) or file.holds(_NOT_YET_A_MANIFEST):
        return False
    return file.mentions_tool or not file.holds(_VARIABLE)
