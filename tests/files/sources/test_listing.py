import os
import subprocess

from tests.support.repository import write
from tests.support.samples import BEFORE, HEAD
from webhook.documents.text import LARGEST_FILE
from webhook.files.sources.interface import SourceOptions
from webhook.files.sources.listing import Listings
from webhook.files.sources.reading import read_inputs


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def test_a_repository_is_listed_as_git_sees_it(tmp_path):
    names = ".hidden/a", "built/b", "built/kept", "gone", "nested/c", "nested/d.log", "é \n.txt"
    write(tmp_path, dict.fromkeys(names, "") | {".gitignore": "built", "nested/.gitignore": "*.log"})
    (tmp_path / "module").mkdir()
    git(tmp_path, "init")
    git(tmp_path / "nested", "init")
    git(tmp_path, "add", "--force", "built/kept", "gone")
    git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    git(tmp_path, "config", "core.fsmonitor", "touch monitored; true")
    (tmp_path / "gone").unlink()
    listing = Listings().of(tmp_path)
    assert listing.files == [".gitignore", "é \n.txt", ".hidden/a", "built/kept", "nested/.gitignore", "nested/c"]
    assert {name: gap.code for name, gap in listing.left_out.items()} == {"module": "submodule"}
    assert not (tmp_path / "monitored").exists()


def test_a_folder_that_git_ignores_is_searched_when_it_is_named(tmp_path):
    write(tmp_path, {".gitignore": "built", "built/a.yaml": ""})
    git(tmp_path, "init")
    assert Listings().of(tmp_path / "built").files == ["a.yaml"]


def test_without_git_pipes_and_devices_are_left_out(tmp_path):
    write(tmp_path, {".hidden/a": "", "node_modules/b": ""})
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "device.yaml").symlink_to(os.devnull)
    (tmp_path / "loop").symlink_to(tmp_path)
    listing = Listings().of(tmp_path)
    assert (listing.files, listing.left_out) == ([".hidden/a"], {})


def test_only_what_matters_is_parsed(tmp_path):
    script = HEAD + "    livenessProbe: {exec: {command: [/live.sh]}}"
    files = {"a.yaml": BEFORE, "b.yaml": HEAD, "c.yaml": "kind: Namespace", "d.yaml": script, "e.yaml": "a: ["}
    write(tmp_path, files)

    def parsed(**options):
        inputs = read_inputs([str(tmp_path)], SourceOptions(**options))
        assert inputs.notes() == []
        return "".join(contents.file.path.stem for contents in inputs.contents)

    assert (parsed(), parsed(only_probes=True)) == ("abcd", "acd")


def test_data_that_is_too_large_or_not_text_causes_no_error(tmp_path):
    write(tmp_path, {"a.yaml": BEFORE, "large.json": '[{"kind": "row"},' + " " * LARGEST_FILE + "1]"})
    (tmp_path / "cut.yaml").write_bytes("kind: x".encode("utf-16")[:-1])
    assert read_inputs([str(tmp_path)]).notes() == []
