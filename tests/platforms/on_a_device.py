"""Every way in for a tensor, on a device. `test_devices.py` runs these in a process of their own."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from abl_logic import (
    ABLModel,
    AspKB,
    BasicNN,
    ConstraintLayer,
    Inputs,
    Run,
    SemanticLoss,
    abx,
    concepts,
    load_classes,
    load_kb,
    make_bridge,
    quantify,
    utils,
)
from abl_logic.cli import main
from tests.platforms import stand_in

DEVICE = torch.accelerator.current_accelerator(check_available=True) or stand_in.register()
KB = AspKB.from_text("concept(d, 0..3). inputs(2). result(A + B) :- d(0, A), d(1, B).")

torch.manual_seed(0)
LABELS = torch.randint(4, (128, 2))
X, SUMS = torch.eye(4)[LABELS] + 0.1 * torch.randn(128, 2, 4), LABELS.sum(1)


def there(*tensors):
    return tuple(each.to(DEVICE) for each in tensors)


def is_there(tensor):
    return tensor.device.type == DEVICE.type


def learner(device=DEVICE):
    torch.manual_seed(0)
    network = nn.Linear(4, 4).to(device)
    return BasicNN(network, nn.CrossEntropyLoss(), torch.optim.Adam(network.parameters(), 0.2), batch_size=64)


def test_the_device_is_strict():
    (on_device,) = there(X)
    with pytest.raises(TypeError):
        np.asarray(on_device)
    with pytest.raises(RuntimeError):
        on_device + X


LAYER = ConstraintLayer(KB)
QUERIES = {
    "log_prob": lambda probs, sums: KB.log_prob(probs, sums),
    "marginals": lambda probs, sums: KB.marginals(probs, sums),
    "a list of examples": lambda probs, sums: KB.log_prob(list(probs), list(sums)),
    "SemanticLoss": lambda probs, sums: SemanticLoss(KB)(probs, sums),
    "infer": lambda probs, sums: KB.infer(probs, 2)[1].log_probs,
    "log_probs_of": lambda probs, sums: KB.infer(probs, None).log_probs_of([3, 1]),
    "atom_probs": lambda probs, sums: KB.atom_probs(probs, ["d(0,1)"], sums),
    "ConstraintLayer": lambda probs, sums: LAYER(probs.log(), results=sums),
    "its loss": lambda probs, sums: LAYER.loss(probs.log(), LAYER.decode(probs, results=sums)),
    "bounds": lambda probs, sums: KB.bounds(probs, sums)[0],
}


@pytest.mark.parametrize("name", QUERIES)
def test_answers_and_gradients_stay_on_the_device(name):
    found = []
    for logits, sums in (X[:4].clone(), SUMS[:4]), there(X[:4], SUMS[:4]):
        answer = QUERIES[name](logits.requires_grad_().softmax(-1), sums)
        gradients = torch.autograd.grad(answer.square().sum(), logits) if answer.requires_grad else ()
        found.append([answer, *gradients])
    assert all(map(is_there, found[1]))
    torch.testing.assert_close(found[0], [each.cpu() for each in found[1]], atol=1e-5, rtol=1e-4)


def test_labellings():
    probs, labels, sums = there((9 * X).softmax(-1), LABELS, SUMS)
    assert KB.abduce(probs, sums)[0].labels == [LABELS[0].tolist()]
    assert KB.deduce(labels[0]) == KB.deduce(list(labels[0])) == SUMS[0]
    assert KB.consistent(KB.sample(probs, sums)[0][0], sums[0])
    assert utils.confidence_dist(probs[0], labels[:1])[0] < 0.1


@pytest.mark.parametrize("method", ["posterior", "abl", "a3bl", "verification"])
def test_training_is_as_on_the_cpu(method, tmp_path):
    weights = []
    for model, data in (learner("cpu"), (X, LABELS, SUMS)), (learner(), there(X, LABELS, SUMS)):
        bridge = make_bridge(method, ABLModel(model), KB)
        bridge.train(data, loops=1, segment_size=32, checkpoint=tmp_path / model.device.type)
        weights.append((model.model.weight, bridge.test(data)))
    assert is_there(weights[1][0])
    assert weights[0][1] == weights[1][1]
    torch.testing.assert_close(weights[0][0], weights[1][0].cpu(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "form",
    [
        lambda inputs, sums: ([list(each) for each in inputs], None, list(sums)),
        lambda inputs, sums: (
            Inputs(inputs.flatten(0, 1), *there(torch.arange(256).view(-1, 2))),
            None,
            sums,
        ),
        lambda inputs, sums: DataLoader(TensorDataset(inputs, sums), batch_size=32),
    ],
)
def test_other_forms_of_data(form):
    bridge = make_bridge("posterior", ABLModel(learner()), KB, prior=there(torch.ones(4))[0])
    bridge.train(form(*there(X, SUMS)), loops=4, segment_size=32)
    assert bridge.test(there(X, LABELS, SUMS))["symbol_accuracy"] == 1


def test_a_network_by_itself(tmp_path):
    inputs, labels = there(X[:, 0], LABELS[:, 0])
    model, again = learner(), learner()
    for _ in range(8):
        model.fit(X=inputs, y=labels)
    model.save(tmp_path / "saved")
    again.load(tmp_path / "saved")
    assert again.score(X=inputs, y=labels) == again.score(X=list(inputs), y=list(labels)) == 1
    assert again.score(DataLoader(TensorDataset(inputs, labels), batch_size=64)) == 1
    assert is_there(again.model.weight)


def test_scikit_learn_reads_the_device():
    bridge = make_bridge("abl", ABLModel(RandomForestClassifier(5, random_state=0)), KB)
    bridge.train(data := there(X, LABELS, SUMS), loops=1, use_supervised_data=True)
    assert bridge.test(data)["symbol_accuracy"] == 1


def test_the_command_line_and_a_run(tmp_path):
    options = "--examples", "64", "--epochs", "1", "--device", str(DEVICE), "--out", str(tmp_path)
    main(["train", "addition", *options], standalone_mode=False)
    images = torch.stack(
        [torch.as_tensor(each) for each in load_classes("digits").draw([[3, 4], [9, 6]], "test")]
    )
    expected = [each.labels for each in Run(tmp_path).predict(images)]
    run = Run(tmp_path, device=str(DEVICE))
    for given in images.to(DEVICE), [list(each) for each in images.to(DEVICE)]:
        assert [each.labels for each in run.predict(given)] == expected


@pytest.mark.parametrize("estimator", ["precomputed", LogisticRegression()])
def test_quantifiers(estimator):
    items, labels = (3 * X[:, 0]).softmax(1), LABELS[:, 0]
    expected = quantify.PACC(estimator).fit(items, labels).predict(items[:50])
    fitted = quantify.PACC(estimator).fit(*there(items, labels))
    assert np.allclose(fitted.predict(*there(items[:50].requires_grad_())), expected)
    true, estimated = fitted.evaluate(*there(items, labels), quantify.UPP(repeats=3))
    assert quantify.ae(*there(torch.tensor(true).float(), torch.tensor(estimated).float())).max() < 0.05
    assert is_there(next(quantify.UPP().bags(*there(items, labels)))[0])


def test_quanet_and_the_prevalence_of_symbols():
    items, labels = there((3 * X[:, 0]).softmax(1), LABELS[:, 0])
    quanet = quantify.QuaNet("precomputed", max_epoch=1, batch_size=1024, device=DEVICE).fit(items, labels)
    assert np.allclose(quanet.predict(items), LABELS[:, 0].bincount() / 128, atol=0.05)
    priors = [quantify.estimate_prevalence(KB, sums).prior["d"] for sums in (SUMS, *there(SUMS))]
    assert np.allclose(*priors)


def test_abx():
    features, labels = there(X[:, 0], LABELS[:, 0])
    task = abx.Task(abx.Dataset.from_numpy(features, {"label": labels}), on="label")
    assert abx.Score(task, "euclidean").collapse() == 0


def test_concepts():
    shapes, kb = concepts.draw_shapes(60), load_kb("scdb")
    network = nn.Sequential(nn.Conv2d(1, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(144, 2)).to(DEVICE)
    (images,) = there(torch.as_tensor(shapes.images))
    activations = concepts.Activations(network, images, nn.ReLU, grid=2)
    labels = {
        name: there(torch.as_tensor(values).float().index_fill(0, torch.arange(9), -1))[0]
        for name, values in shapes.concepts.items()
    }
    data, training = concepts.ConceptData(activations, labels), concepts.Training(steps=2, device=str(DEVICE))
    for found in (
        concepts.exhaustive_search(data, training=training),
        concepts.simultaneous_extraction(
            data, kb, results=there(activations.output.argmax(1))[0], training=training
        ),
        concepts.abduced_extraction(data, kb, there(activations.output.argmax(1))[0], training=training),
    ):
        probs = found.extractor.predict(images[:2])
        assert probs.keys() == labels.keys()
    assert concepts.occlusion_maps(found.extractor, images[:1])["star"].shape == (1, 48, 48)
    assert concepts.Explainer(kb).repair({name: each.float().to(DEVICE) for name, each in probs.items()})[
        "star"
    ].shape == (2,)
