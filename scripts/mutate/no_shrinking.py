"""A pytest plugin. Any failing example kills a mutant, and finding the smallest can take minutes."""

from hypothesis import Phase, settings


def pytest_collection() -> None:
    settings.register_profile("mutants", settings(), phases=[Phase.explicit, Phase.generate])
    settings.load_profile("mutants")
