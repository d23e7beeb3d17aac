"""A new kind of source needs nothing but its line in SOURCES."""

from tests.objects import make_view
from tests.support.samples import BEFORE
from webhook.documents.elements import parse
from webhook.files.migrate.migration import Migrator
from webhook.files.migrate.run import Delivery, run_migration
from webhook.files.sources import reading
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Contents, FileEdit, Fix, Source
from webhook.files.sources.objects import resources_in


class PortsBeside(Source):
    """Reads app.pod, and writes the ports of its probes into app.ports."""

    suffixes = (".pod",)

    def wants(self, file):
        return file.name.endswith(".pod")

    def collect(self, file):
        return Contents(file, resources_in(file, parse(file.name, file.text)[0]))

    def fix(self, contents, changes):
        ports = " ".join(str(change.handler["port"]) for change in changes)
        return Fix([FileEdit(InputFile(contents.file.path.with_suffix(".ports")), ports)])


def test_a_source_may_edit_another_file_than_it_read(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reading, "SOURCES", (PortsBeside, *reading.SOURCES))
    (tmp_path / "app.pod").write_text(BEFORE)
    (tmp_path / "app.ports").write_text("none")
    run_migration(Migrator(reading.read_inputs([str(tmp_path)]), lambda _: make_view()), Delivery.IN_PLACE)
    assert (tmp_path / "app.ports").read_text() == "50051"
    assert (tmp_path / "app.pod").read_text() == BEFORE
    assert "Probes migrated: 1 (files: 1)" in capsys.readouterr().err


def test_a_source_that_only_reads_has_its_probes_left(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reading, "SOURCES", (PortsBeside,))
    monkeypatch.delattr(PortsBeside, "fix")
    (tmp_path / "app.pod").write_text(BEFORE)
    run_migration(Migrator(reading.read_inputs([str(tmp_path)]), lambda _: make_view()), Delivery.IN_PLACE)
    said = capsys.readouterr().err
    assert "does not edit this kind of file" in said and "Probes migrated: 0 (files: 0). Kept: 1" in said


def test_a_file_with_the_suffix_of_a_source_is_read_although_it_never_names_the_tool(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SOURCES", (PortsBeside,))
    (tmp_path / "app.pod").write_text(BEFORE.replace("grpc_health_probe", "check"))
    [contents] = reading.read_inputs([str(tmp_path)]).contents
    assert len(contents.resources) == 1
