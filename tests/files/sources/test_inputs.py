"""Inputs is a value."""

from tests.objects import make_view
from tests.support.samples import BEFORE
from webhook.files.migrate.migration import Migrator, after_migrations
from webhook.files.sources.reading import read_inputs


def test_no_question_changes_the_answer_to_another(tmp_path):
    (tmp_path / "pod.yaml").write_text(BEFORE.rstrip() + " # podwright: ignore\n")
    (tmp_path / "check.sh").write_text("grpc_health_probe -addr=:1 # podwright: ignore\n")
    inputs = read_inputs([str(tmp_path)])
    account = inputs.account()
    migrations = [Migrator(inputs, lambda _: make_view()).migrate(each) for each in inputs.contents]
    assert [each.path for each in account.set_aside] == [str(tmp_path / "check.sh")]
    assert [each.path for each in after_migrations(migrations, inputs).set_aside] == [str(tmp_path / "pod.yaml")]
    assert (inputs.set_aside, inputs.account()) == ([], account)
