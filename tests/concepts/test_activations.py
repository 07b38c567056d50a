import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from abl_logic import InputError
from abl_logic.concepts import (
    Activations,
    ConceptData,
    Extractor,
    Training,
    exhaustive_search,
    simultaneous_extraction,
)


def cnn():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(1, 3, 3),
        nn.BatchNorm2d(3),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(48, 2),
    )


IMAGES = torch.randn(10, 1, 6, 6, generator=torch.Generator().manual_seed(0))


def test_an_in_place_relu_changes_neither_the_capture_nor_the_input():
    inputs = torch.tensor([[-1.0]])
    activations = Activations(nn.Sequential(nn.Identity(), nn.ReLU(inplace=True)), inputs, ["0", "1"])
    assert (activations["0"].item(), activations["1"].item(), inputs.item()) == (-1, 0, -1)


@pytest.mark.parametrize("max_memory", [2**30, 100])
@pytest.mark.parametrize(
    "inputs", [IMAGES, IMAGES.double().numpy(), list(IMAGES), TensorDataset(IMAGES, torch.zeros(10))]
)
def test_layers_by_name_and_type_match_a_plain_forward_pass(inputs, max_memory):
    model = cnn()
    activations = Activations(model, inputs, ["5", nn.BatchNorm2d], batch_size=3, max_memory=max_memory)
    assert list(activations) == ["1", "5"]
    assert activations.on_disk == (max_memory == 100)
    model.eval()
    torch.testing.assert_close(activations["1"], model[:2](IMAGES).permute(0, 2, 3, 1))
    torch.testing.assert_close(activations.output, model(IMAGES))


def test_grid_keeps_the_maxima_of_cells():
    model = cnn()
    expected = nn.functional.max_pool2d(model[0](IMAGES), 2).permute(0, 2, 3, 1)
    torch.testing.assert_close(Activations(model, IMAGES, "0", grid=2)["0"], expected)


def test_the_network_is_left_as_it_was_even_after_an_error():
    model = cnn()
    model[4].eval()
    Activations(model, IMAGES, nn.ReLU)
    with pytest.raises(RuntimeError):
        Activations(model, IMAGES[:, :, :5], nn.ReLU)
    assert [module.training for module in model] == [True, True, True, True, False, True]
    assert not any(module._forward_hooks for module in model.modules())
    assert model[1].num_batches_tracked == 0


def test_each_call_of_a_shared_module_is_a_layer():
    relu, flip = nn.ReLU(), nn.Linear(1, 1)
    nn.init.constant_(flip.weight, -1), nn.init.constant_(flip.bias, 5)
    model, inputs = nn.Sequential(relu, flip, relu), torch.tensor([[2.0]])
    assert {name: values.item() for name, values in Activations(model, inputs, nn.ReLU).items()} == {
        "0": 2,
        "0#2": 3,
    }
    assert list(Activations(model, inputs, "0#2")) == ["0#2"]


def test_channels_are_found_in_sequences():
    class Text(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.lstm = nn.Embedding(9, 4), nn.LSTM(4, 3, batch_first=True)

        def forward(self, tokens):
            return self.lstm(self.embed(tokens))

    text = Activations(Text(), [{"tokens": torch.arange(7)}] * 2, "lstm")
    sound = nn.Sequential(nn.Conv1d(1, 3, 1), nn.ReLU())
    assert text["lstm"].shape == Activations(sound, torch.ones(2, 1, 7), nn.ReLU)["1"].shape == (2, 7, 3)
    assert Activations(sound, torch.ones(2, 1, 7), nn.ReLU, channel_axis=2)["1"].shape == (2, 3, 7)


@pytest.mark.parametrize(
    ("inputs", "layers", "message"),
    [
        (IMAGES, "55", "no layer named '55'; the closest names are \\['5'"),
        (IMAGES, nn.LSTM, "no layer of the types \\['LSTM'\\]"),
        (IMAGES, [3], "name or its class, not by 3"),
        ({"images": IMAGES}, "0", "a dict for each example"),
        (IMAGES[:0], "0", "cannot read 0 inputs"),
        (DataLoader(IMAGES, shuffle=True), "0", "pass its .dataset"),
        (IMAGES.index_fill(0, torch.tensor(7), torch.nan), "0", "NaN or infinity for input 7"),
    ],
)
def test_mistakes_are_named(inputs, layers, message):
    with pytest.raises(InputError, match=message):
        Activations(cnn(), inputs, layers, batch_size=4)


def test_inputs_of_several_sizes_need_a_grid():
    model, inputs = nn.Sequential(nn.Conv2d(1, 2, 1)), [torch.ones(1, 4, 4), torch.ones(1, 1, 1)]
    with pytest.raises(InputError, match="grid=1"):
        Activations(model, inputs, "0", batch_size=1)
    assert Activations(model, inputs, "0", batch_size=1, grid=1)["0"].shape == (2, 1, 1, 2)


def test_splits_are_disjoint_and_unlabelled_examples_only_train():
    labels = {"a": [0, 1, 0, 1, 1, None, np.nan, -1, None, None]}
    data = ConceptData(Activations(cnn(), IMAGES, "5"), labels)
    assert sorted(torch.cat([data.train, data.validation, data.test]).tolist()) == list(range(10))
    assert (len(data.validation), len(data.test)) == (1, 1)
    assert set(range(5, 10)) <= set(data.train.tolist())


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ({"a": [0, 1]}, {}, "shape \\[2\\] for 10 examples"),
        ({"a": [0] * 9 + [2]}, {}, "example 9 has a = 2"),
        ({"a": ["yes"] * 10}, {}, "not all 0, 1 or unknown"),
        (np.zeros((10, 2)), {}, "must map each concept's name"),
        ({"a": [0] * 10}, {"validation": [1, 2], "test": [2]}, "share examples"),
        ({"a": [0] * 10}, {"test": [10]}, "from 0 to 9"),
        ({"a": [0] * 10}, {"test": 0.9}, "leave some examples"),
    ],
)
def test_bad_labels_and_splits_are_refused(labels, options, message):
    with pytest.raises(InputError, match=message):
        ConceptData(Activations(cnn(), IMAGES, "5"), labels, **options)


class TimeFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.rnn, self.state = nn.Conv1d(4, 4, 1), nn.GRU(4, 4, 2), nn.Identity()
        self.attention, self.relu = nn.MultiheadAttention(4, 2), nn.ReLU()
        self.encoder = nn.TransformerEncoderLayer(4, 2, 8, dropout=0)
        self.batch_first = nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)

    def forward(self, x):
        steps, state = self.rnn(self.conv(x.mT).permute(2, 0, 1))
        attended = self.attention(steps, steps, steps)[0]
        found = {"rnn": steps, "attention": attended, "state": self.state(state), "relu": self.relu(attended)}
        found["encoder"] = self.encoder(attended)
        return {name: values.transpose(0, 1) for name, values in found.items()} | {
            "batch_first": self.batch_first(x)
        }


@pytest.mark.parametrize("batch_size", [1, 2, 4, 5, 6, 7])
def test_examples_come_first_whatever_the_layers_order(batch_size):
    torch.manual_seed(0)
    model, inputs = TimeFirst(), torch.randn(7, 6, 4)
    expected = model(inputs)
    found = Activations(model, inputs, list(expected), batch_size=batch_size)
    assert list(found) == list(expected)
    torch.testing.assert_close(dict(found), expected)


def test_packed_sequences_are_padded():
    class Packing(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.RNN(2, 5)

        def forward(self, x, length):
            return self.rnn(nn.utils.rnn.pack_padded_sequence(x, length, True, enforce_sorted=False))

    model, x = Packing(), torch.randn(3, 3, 2)
    found = Activations(model, [{"x": x[at], "length": at + 1} for at in range(3)], "rnn")["rnn"]
    torch.testing.assert_close(
        found, model.rnn(x.transpose(0, 1))[0].transpose(0, 1) * torch.ones(3, 3).tril()[..., None]
    )


def test_an_extractor_reads_the_axes_that_it_was_trained_on(tmp_path):
    model, inputs = TimeFirst(), torch.randn(40, 6, 4)
    activations = Activations(model, inputs, "rnn", grid=np.int64(2))
    data = ConceptData(activations, {"a": np.arange(40) % 2})
    extractor = exhaustive_search(data, training=Training(steps=2)).extractor
    extractor.save(tmp_path / "new")
    found = Extractor.load(tmp_path / "new", model).predict(inputs, batch_size=6)["a"]
    torch.testing.assert_close(found.float(), extractor.logits(activations)[:, 0].sigmoid())

    # Release 0.1.0 wrote no version, and took time for the channels of this layer.
    data = ConceptData(Activations(model, inputs, "batch_first", channel_axis=1), {"a": np.arange(40) % 2})
    extractor = exhaustive_search(data, training=Training(steps=2)).extractor
    extractor.save(tmp_path / "old")
    now, then = rb"\"channel_axis\": 1, \"version\": 2", rb"\"channel_axis\": null"
    content = (tmp_path / "old").read_bytes()
    assert now in content
    (tmp_path / "old").write_bytes(content.replace(now, then.ljust(len(now))))
    torch.testing.assert_close(
        Extractor.load(tmp_path / "old", model).predict(inputs), extractor.predict(inputs)
    )


def test_a_frozen_part_stays_frozen_while_concepts_are_learned():
    model = cnn()
    model[1].eval()
    data = ConceptData(Activations(model, IMAGES.repeat(4, 1, 1, 1), "2"), {"a": np.arange(40) % 2})
    for learn in exhaustive_search, simultaneous_extraction:
        learn(data, training=Training(steps=2)).extractor.predict(IMAGES)
    assert (model.training, model[1].training, model[1].num_batches_tracked) == (True, False, 0)
