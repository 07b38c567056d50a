"""A pretrained Hugging Face or timm model under a new last layer, for sentences or for images.

All of it is tuned: by AdamW at 0.0001, ten times that for the new layer, on 32 inputs a step, for 2 to 20
epochs. A model that needs code of its own is refused. A finished run holds the whole model and opens with no
download, but `--resume` loads the original again.

A sentence is the mean of its tokens' last states. One that is longer than the model reads is cut, with a
warning. Images are read at up to 224 pixels a side, and given the model's mean and spread. They are resized
to the model's size if it has one, and otherwise to at least 64 pixels.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from abl_logic.errors import AblError, InputError, SetupError
from abl_logic.learning.networks import BUILT_IN, new_head

log = logging.getLogger("abl_logic")

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LEARNING_RATE, HEAD_FACTOR = 1e-4, 10  # The new layer has everything to learn, and the rest much to lose.
LONGEST_SIDE = 224  # Of the images that most models were trained on.
SHORTEST_SIDE = 64  # Convolutions take any size, but five halvings leave nothing of less.
SENTENCES_AT_ONCE = 32
_NO_CODE: dict[str, Any] = {"trust_remote_code": False}


def is_pretrained(name: str) -> bool:
    """Whether `--model` names a model on the Hugging Face hub, as `owner/name`, or a folder with one."""
    return name not in BUILT_IN and (Path(name).is_dir() or ("/" in name and ":" not in name))


class Pretrained(nn.Module):
    autocast = False

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body

    def add_head(self, sample: Any, outputs: int) -> None:
        with torch.no_grad():
            self.head = new_head(self.eval().extract_features(sample).shape[1], outputs)
        self.train()

    def extract_features(self, inputs: Any) -> Tensor:
        raise NotImplementedError

    def forward(self, inputs: Any) -> Tensor:
        with torch.autocast(self.body.device.type, torch.bfloat16, enabled=self.autocast and self.training):
            features = self.extract_features(inputs)
        return self.head(features.float())

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        return [
            {"params": self.body.parameters(), "lr": rate},
            {"params": self.head.parameters(), "lr": rate * HEAD_FACTOR},
        ]

    def describe(self, folder: Path) -> None:
        """Write all but the weights, for `load_pretrained(folder, weights=False)`."""
        self.body.config.save_pretrained(folder)


class TextNetwork(Pretrained):
    """Classifies each of a list of sentences by the mean of its tokens' last states."""

    def __init__(self, body: Any, tokenizer: Any) -> None:
        super().__init__(body)
        self._tokenizer, self._has_warned = tokenizer, False
        tokenizer.pad_token, tokenizer.padding_side = tokenizer.pad_token or tokenizer.eos_token, "right"
        self._longest = min(
            tokenizer.model_max_length, getattr(body.config, "max_position_embeddings", 2**20)
        )

    def extract_features(self, inputs: Sequence[str]) -> Tensor:
        order = torch.tensor([len(sentence) for sentence in inputs]).argsort(stable=True)
        # Sentences of like length go together, so that little of the work is on padding.
        means = [self._means([inputs[at] for at in part.tolist()]) for part in order.split(SENTENCES_AT_ONCE)]
        return torch.cat(means)[order.argsort()]

    def describe(self, folder: Path) -> None:
        super().describe(folder)
        self._tokenizer.save_pretrained(folder)

    def _means(self, sentences: list[str]) -> Tensor:
        tokens = self._tokenizer(
            sentences, padding=True, truncation=True, max_length=self._longest, return_tensors="pt"
        ).to(self.body.device)
        if tokens.input_ids.shape[1] == self._longest and not self._has_warned:
            log.warning("The model reads only the first %d tokens of a text; some have more.", self._longest)
            self._has_warned = True
        encoder = self.body.get_encoder() if self.body.config.is_encoder_decoder else self.body
        states = encoder(input_ids=tokens.input_ids, attention_mask=tokens.attention_mask).last_hidden_state
        mask = tokens.attention_mask[..., None]
        return (states * mask).sum(1) / mask.sum(1).clamp(min=1)


class ImageNetwork(Pretrained):
    """Takes pixels from 0 to 1, grey or colour, and gives them the size and scale that the model knows."""

    def __init__(self, body: Any, preprocessing: dict[str, Any]) -> None:
        super().__init__(body)
        timm = getattr(body.config, "pretrained_cfg", None) or {}
        self._is_timm = body.config.model_type == "timm_wrapper"
        self._channels = timm["input_size"][0] if timm else getattr(body.config, "num_channels", 3)
        self._size = getattr(body.config, "image_size", None)
        if timm.get("fixed_input_size"):
            self._size = timm["input_size"][1:]
        elif self._size and isinstance(crop := preprocessing.get("crop_size"), dict):
            self._size = crop["height"], crop["width"]
        for name, key, otherwise in ("mean", "mean", 0.5), ("spread", "std", 0.5):
            values = torch.tensor(timm.get(key) or preprocessing.get(f"image_{key}") or otherwise)
            self.register_buffer(name, values.float().expand(self._channels).reshape(-1, 1, 1).clone())

    def extract_features(self, inputs: Tensor) -> Tensor:
        size = self._size or [max(side, SHORTEST_SIDE) for side in inputs.shape[2:]]
        images = nn.functional.interpolate(inputs, size, mode="bilinear", antialias=True)
        images = images.mean(1, keepdim=True) if self._channels == 1 else images
        outputs = self.body(pixel_values=(images - self.mean) / self.spread)  # type: ignore[operator]
        # A transformer's own pooling layer is often missing from its weights.
        by_token = outputs.last_hidden_state.ndim == 3 and not self._is_timm
        return outputs.last_hidden_state.mean(1) if by_token else outputs.pooler_output.flatten(1)


def load_pretrained(name: str | Path, sample: Any, outputs: int, *, weights: bool = True) -> Pretrained:
    """The model of that name or folder, for inputs like `sample`: a list of sentences, or a batch of images.

    No code of the model's own is run.
    """
    is_text = not isinstance(sample, Tensor)
    if not is_text and (sample.ndim != 4 or sample.shape[1] not in (1, 3)):
        raise InputError(
            f"the model {name} needs sentences or images, not inputs of the shape {tuple(sample.shape[1:])}"
        )
    with _loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, **_NO_CODE)
        options = {"dtype": torch.float32, **_NO_CODE}
        if weights:
            body = transformers.AutoModel.from_pretrained(name, config=config, weights_only=True, **options)
        else:
            body = transformers.AutoModel.from_config(config, **options)
        if body.main_input_name != ("input_ids" if is_text else "pixel_values"):
            raise InputError(f"the model {name} is not one for {'sentences' if is_text else 'images'}")
        network: Pretrained
        if is_text:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **_NO_CODE)
            if len(tokenizer) <= len(tokenizer.all_special_ids):  # It would read every word as unknown.
                raise InputError(f"the model {name} has no tokenizer's files")
            network = TextNetwork(body, tokenizer)
        else:
            network = ImageNetwork(body, _preprocessing(transformers, name) if weights else {})
        network.add_head(sample[:2], outputs)
    return network


def _preprocessing(transformers: Any, name: str | Path) -> dict[str, Any]:
    try:
        return transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
    except OSError:  # timm keeps these figures in the model's configuration, and a folder may have none.
        return {}


@contextmanager
def _loading(name: str | Path) -> Iterator[Any]:
    """Yields `transformers`, kept from listing the layers that go unused. Any failure becomes one line."""
    try:
        import transformers
    except ImportError as error:
        raise SetupError(f'the model {name} needs transformers: pip install "abl_logic[models]"') from error
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield transformers
    except AblError:
        raise
    except Exception as error:  # The hub, the files and each architecture raise errors of their own.
        if isinstance(error, ImportError) and "timm" in str(error):
            raise SetupError(f'the model {name} needs timm: pip install "abl_logic[timm]"') from error
        cause = " ".join(str(error).strip().partition("\n\n")[0].split())
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which is never run; load it in a package.module:factory"
        raise InputError(f"cannot load the model {name}: {cause}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
