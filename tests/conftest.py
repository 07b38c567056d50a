import os
from functools import cache
from pathlib import Path

import pytest

from abl_logic import AspKB, KBBase, load_kb

ENGINES = ["compiled", "solver"]


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def asp(engine):
    """Loads ASP text on each engine."""
    return lambda text, **options: AspKB.from_text(text, "kb.lp", engine=engine, **options)


@pytest.fixture
def prolog(tmp_path):
    def load(text, **options):
        path = tmp_path / "kb.pl"
        path.write_text(text, encoding="utf-8")
        return load_kb(path, **options)

    return load


class Sum(KBBase):
    def logic_forward(self, labels):
        return sum(labels)


@pytest.fixture(
    scope="session", params=[f"{language}-{each}" for language in ("lp", "pl", "py") for each in ENGINES]
)
def adder(request, tmp_path_factory):
    """Makes the KB "the result is the sum of two labels", in each language and on each engine."""
    language, engine = request.param.split("-")

    @cache
    def make(*values):
        if language == "py":
            return Sum(values, lengths=[2], engine=engine)
        path = tmp_path_factory.mktemp("kb") / f"sum.{language}"
        rule = {"lp": "result(A + B) :- v(0, A), v(1, B).", "pl": "logic_forward([A, B], S) :- S is A + B."}
        path.write_text(
            "".join(f"concept(v, {value}).\n" for value in values) + f"inputs(2).\n{rule[language]}\n"
        )
        return load_kb(path, engine=engine, columns=values)

    return make


@pytest.fixture(scope="session")
def outside():
    """The folder of third-party data/ and cases/ that optional tests read."""
    folder = os.environ.get("ABL_LOGIC_TEST_FILES")
    if not folder:
        pytest.skip("set ABL_LOGIC_TEST_FILES to run the tests on outside data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of diagrams and downloads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ABL_LOGIC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
