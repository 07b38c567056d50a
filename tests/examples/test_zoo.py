import numpy as np
import pytest

from abl_logic import load_kb
from examples import zoo


@pytest.fixture(scope="module")
def kb():
    return load_kb("zoo")


def can_be(kind, a):
    needs = {
        "mammal": a["milk"] and a["backbone"] and a["breathes"],
        "bird": all(a[t] for t in ("feathers", "eggs", "backbone", "breathes", "tail")) and a["legs"] == 2,
        "reptile": a["backbone"] and a["breathes"] and a["tail"],
        "fish": all(a[t] for t in ("aquatic", "toothed", "backbone", "fins", "tail"))
        and not (a["breathes"] or a["legs"]),
        "amphibian": all(a[t] for t in ("eggs", "aquatic", "backbone", "breathes")) and a["legs"] == 4,
        "insect": a["eggs"] and not a["backbone"] and a["legs"] == 6,
        "invertebrate": not a["backbone"],
    }
    return bool(needs[kind]) and (kind == "mammal" or not a["milk"]) and (kind == "bird" or not a["feathers"])


def test_the_rules_are_the_field_guide(kb):
    random = np.random.default_rng(0)
    rates = np.where(np.isin(zoo.COLUMNS, ["milk", "feathers"]), 0.2, 0.7)
    animals = (random.random((2000, 16)) < rates).astype(int)
    animals[:, zoo.COLUMNS.index("legs")] = random.choice([0, 2, 4, 6], len(animals))
    expected = np.array(
        [
            [can_be(kind, dict(zip(zoo.COLUMNS, a, strict=True))) for kind in kb.concepts["kind"]]
            for a in animals
        ]
    )
    marginals = kb.marginals(np.full((len(animals), 1, 7), 1 / 7), facts=list(map(zoo.facts_of, animals)))
    assert expected.any(0).all()
    assert np.array_equal(marginals[:, 0] > 0, expected)


def test_the_rules_teach_the_forest(kb):
    animals, kinds = zoo.generate(kb)
    runs = [zoo.learn(kb, animals, kinds, seed, trees=25) for seed in range(3)]
    before, after = np.mean([[scores["symbol_accuracy"] for scores in run] for run in runs], 0)
    assert after > max(0.8, before + 0.1)


def test_a_file_from_a_spreadsheet_is_read_and_a_bad_line_is_named(kb, tmp_path, capsys):
    animals, kinds = zoo.generate(kb, each=4)
    lines = [",".join(map(str, ["name", *a, kind + 1])) for a, kind in zip(animals, kinds, strict=True)]
    path = tmp_path / "zoo.data"
    path.write_text("\r\n".join([*lines, ""]), "utf-8-sig")
    assert all(map(np.array_equal, zoo.read(path), (animals, kinds)))
    zoo.main(["--data", str(path), "--splits", "1"])
    assert "28 animals" in capsys.readouterr().out
    path.write_text("\n".join([*lines, "yeti,1,0"]))
    with pytest.raises(SystemExit, match="line 29"):
        zoo.main(["--data", str(path)])


def test_only_the_sea_snake_breaks_a_rule(kb, outside):
    animals, kinds = zoo.read(outside / "data/zoo/zoo.data")
    pairs = zip(animals, kinds, strict=True)
    assert sum(not kb.consistent([kb.concepts["kind"][k]], facts=zoo.facts_of(a)) for a, k in pairs) == 1
