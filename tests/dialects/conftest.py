import pytest

from abl_logic import load_program


@pytest.fixture
def load(tmp_path):
    """The program that a text is, saved as p.pl."""

    def loaded(text, **options):
        (path := tmp_path / "p.pl").write_bytes(text.encode())
        return load_program(path, **options)

    return loaded
