import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from abl_logic import BasicNN, InputError, MultiLabelBasicNN, MultiLabelClassificationDataset
from tests.toy import linear, pictures, wrap

LABELS = np.arange(33) % 4
X = pictures(LABELS, 4)


@pytest.mark.parametrize("given", ["lists", "loader"])
def test_it_learns_predicts_and_scores(given):
    network, loader = (
        wrap(linear(), batch_size=8, num_epochs=5),
        DataLoader(TensorDataset(X, torch.tensor(LABELS)), 8),
    )
    data = {"data_loader": loader} if given == "loader" else {"X": list(X), "y": LABELS.tolist()}
    assert network.score(**data) == 9 / 33
    assert network.fit(**data).score(**data) == 1
    data.pop("y", None)
    assert network.predict(**data).tolist() == LABELS.tolist()
    np.testing.assert_allclose(network.predict_proba(**data), network.model(X).softmax(1).detach(), atol=1e-6)


def test_each_epoch_shows_each_input_once_and_the_scheduler_steps_once():
    batches, network = [], wrap(nn.Sequential(nn.BatchNorm1d(4), linear()), batch_size=16, num_epochs=2)
    network.scheduler = torch.optim.lr_scheduler.ExponentialLR(network.optimizer, 0.5)
    network.augment = lambda batch: batches.append(batch) or batch
    network.fit(X=X, y=LABELS)
    assert [len(batch) for batch in batches] == [16, 17, 16, 17]
    assert sorted(torch.cat(batches[:2]).tolist()) == sorted(X.tolist())
    assert network.scheduler.get_last_lr() == [0.05]
    network.stop_loss = 10
    network.fit(X=X, y=LABELS)
    assert len(batches) == 6


def test_transforms_and_collation_apply_to_inputs_of_any_kind():
    seen = []
    network = wrap(
        linear(4, range(4)),
        train_transform=lambda word: seen.append(word) or len(word),
        test_transform=lambda word: len(word) - 1,
        collate_fn=lambda sizes: torch.eye(4)[sizes],
    )
    assert network.predict(X=["a", "abc"]).tolist() == [0, 2]
    network.fit(X=["ab"], y=[2])
    assert seen == ["ab"]


def test_a_network_names_its_own_embedding():
    class Own(nn.Linear):
        def extract_features(self, inputs):
            return inputs[:, :2]

    np.testing.assert_array_equal(wrap(Own(4, 4)).extract_features(X=X), X[:, :2])
    with pytest.raises(InputError, match="extract_features"):
        wrap(nn.PReLU()).extract_features(X=X)


def test_a_multi_label_network_trains_on_its_dataset():
    bits = [[label % 2, label // 2, 1, 0] for label in LABELS.tolist()]
    dataset = MultiLabelClassificationDataset(list(X), bits, transform=lambda x: 2 * x)
    assert dataset[1][1].dtype == torch.float32
    network = wrap(linear(), loss=nn.BCEWithLogitsLoss(), kind=MultiLabelBasicNN, num_epochs=10)
    assert network.fit(DataLoader(dataset, 8)).predict(X=2 * X).tolist() == bits
    np.testing.assert_allclose(network.predict_proba(X=X), network.model(X).sigmoid().detach(), atol=1e-6)


def test_a_loaded_network_trains_on_as_the_saved_one_does(tmp_path):
    saved, loaded = wrap(linear()).fit(X=X, y=LABELS), wrap(linear())
    saved.save(save_path=tmp_path / "network")
    loaded.load(tmp_path / "network")
    assert torch.equal(saved.fit(X=X, y=LABELS).model.weight, loaded.fit(X=X, y=LABELS).model.weight)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match="Module, not str"):
        BasicNN("lenet", nn.CrossEntropyLoss(), None)
    with pytest.raises(InputError, match="as many targets"):
        wrap(linear()).fit(X=X, y=[0])
    with pytest.raises(InputError, match=r"\[inputs, classes\], not \[2, 1, 4\]"):
        wrap(linear()).predict(X=torch.zeros(2, 1, 4))
    with pytest.raises(InputError, match="No such file"):
        wrap(linear()).load(tmp_path / "missing")


def test_the_faster_layout_changes_no_output_and_leaves_no_trace():
    class Views(nn.Module):
        def __init__(self):
            super().__init__()
            self.stack, self.head = nn.Sequential(nn.Conv2d(1, 3, 3), nn.MaxPool2d(2)), nn.Linear(12, 4)

        def forward(self, images):
            return self.head(self.stack(images).view(-1, 12))

    module, images, layouts = Views(), torch.randn(33, 1, 6, 6), []
    module.stack[1].register_forward_pre_hook(lambda _, inputs: layouts.append(inputs[0].is_contiguous()))
    predicted = wrap(module).fit(X=images, y=LABELS).predict_proba(X=images)
    np.testing.assert_allclose(predicted, module(images).softmax(1).detach(), atol=1e-5)
    assert layouts == [False, False, True]


def test_a_subclass_may_write_the_epoch_itself():
    class Own(BasicNN):
        def train_epoch(self, data_loader):
            for inputs, targets in data_loader:
                self.optimizer.zero_grad()
                self.loss_fn(self.model(inputs), targets).backward()
                self.optimizer.step()
            return float(len(data_loader))

    fitted = []
    for kind in BasicNN, Own:
        torch.manual_seed(0)
        fitted.append(wrap(linear(), kind=kind, batch_size=8).fit(X=X, y=np.eye(4)[LABELS]))
    assert torch.equal(fitted[0].model.weight, fitted[1].model.weight)
    assert fitted[1].loss == 4
