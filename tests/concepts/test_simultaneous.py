import pytest
import torch
from torch import nn

from abl_logic import AspKB, InputError, load_kb
from abl_logic.concepts import (
    Activations,
    ConceptData,
    Training,
    abduced_extraction,
    draw_shapes,
    exhaustive_search,
    simultaneous_extraction,
)
from examples import concept_extraction

QUICK = Training(steps=100, learning_rate=0.01, batch_size=64)


def test_one_network_reads_every_concept(planted_data):
    found = simultaneous_extraction(planted_data, training=QUICK)
    assert found.all_right > 0.97
    assert all(abs(auc - 0.5) < 0.2 for auc in found.control_auc.values())


def test_the_semantic_loss_teaches_what_a_few_labels_cannot(planted, planted_activations):
    labels = {name: values.clone() for name, values in planted[2].items()}
    for values in labels.values():
        values[12:400] = -1
    data = ConceptData(planted_activations, labels, validation=0, test=range(400, 600))
    plain, logical = (
        simultaneous_extraction(data, kb, control=False, training=QUICK) for kb in (None, load_kb("scdb"))
    )
    assert logical.all_right > plain.all_right + 0.05


def test_concepts_are_learned_with_no_labels_where_the_results_determine_them(planted, planted_activations):
    _, inputs, labels = planted
    kb = AspKB.from_text("""attribute(star; hexagon). inputs(1).
        result(both) :- star(0), hexagon(0).
        result(star) :- star(0), not hexagon(0).
        result(hexagon) :- not star(0), hexagon(0).
        result(none) :- not star(0), not hexagon(0).""")
    results = [["none", "star", "hexagon", "both"][code] for code in labels["star"] + 2 * labels["hexagon"]]
    probs = abduced_extraction(
        ConceptData(planted_activations), kb, results, training=QUICK
    ).extractor.predict(inputs)
    assert all(((probs[name] > 0.5) == labels[name]).float().mean() > 0.97 for name in ("star", "hexagon"))


def test_logic_that_would_do_nothing_is_refused(planted_data):
    with pytest.raises(InputError, match="without labels, and there are none"):
        simultaneous_extraction(planted_data, load_kb("scdb"))
    with pytest.raises(InputError, match="pass kb too"):
        simultaneous_extraction(planted_data, results=[1] * 600)
    with pytest.raises(InputError, match="2 results for 600 examples"):
        abduced_extraction(planted_data, load_kb("scdb"), [0, 1])


def test_the_shape_images_obey_the_knowledge_base():
    shapes, kb = draw_shapes(40), load_kb("scdb")
    rows = torch.stack([shapes.concepts[name] for name in kb.attributes], 1).tolist()
    assert [kb.deduce([row]) for row in rows] == shapes.classes.tolist()


def test_the_example_runs(tmp_path, capsys):
    concept_extraction.main(["--images=150", "--epochs=1", "--steps=3", "--share=0.5", f"--out={tmp_path}"])
    assert "P(result" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {
        "extractor.safetensors",
        "heat_map.png",
        "occlusion.png",
    }


@pytest.mark.usefixtures("outside")
def test_a_pretrained_resnet_encodes_the_shapes():
    """Optional, as it downloads the weights."""
    resnet = pytest.importorskip("transformers").AutoModel.from_pretrained("microsoft/resnet-50")
    shapes = draw_shapes(300)
    images = nn.functional.interpolate(shapes.images, scale_factor=2, mode="bilinear").expand(-1, 3, -1, -1)
    activations = Activations(resnet, 4 * images - 2, [f"encoder.stages.{at}" for at in range(3)], grid=1)
    found = exhaustive_search(ConceptData(activations, shapes.concepts), training=QUICK)
    print(found)
    assert found.mean_auc > 0.9
