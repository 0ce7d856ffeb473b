"""The dimensions in a Hugging Face config.json or in the header of a GGUF file."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ptxcore import InputError
from ptxcore_llm.values import checked

_MOST_CONFIG_BYTES = 16 * 2**20
_EXPECTED = "--model takes a config.json, its folder, or a GGUF file"

# For each dimension: its key in a GGUF file, after the architecture, then its keys in a config.
_KEYS = {
    "hidden": ("embedding_length", "hidden_size", "n_embd", "d_model"),
    "intermediate": ("feed_forward_length", "intermediate_size", "n_inner", "ffn_dim"),
    "heads": ("attention.head_count", "num_attention_heads", "n_head", "n_heads"),
    "head_dim": ("attention.key_length", "head_dim"),
    "theta": ("rope.freq_base", "rope_theta", "rotary_emb_base"),
    "epsilon": ("attention.layer_norm_rms_epsilon", "rms_norm_eps", "norm_eps"),
    "vocab": ("vocab_size", "vocab_size"),
}


@dataclass
class Model:
    """Each dimension that a model decides is in `values`, or in `problems` with the reason.

    `rope_extras` names what the model does to RoPE beyond choosing theta.
    """

    path: str
    values: dict[str, float] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    rope_extras: list[str] = field(default_factory=list)

    def take(self, name: str, key: str, value: object) -> None:
        """A list holds one value for each layer."""
        if value is None:
            self.problems[name] = f"it has no {key}"
            return
        try:
            layers = value if isinstance(value, list) and value else [value]
            distinct = sorted({checked(name, each) for each in layers})
        except ValueError as error:
            shown = "the text " * isinstance(value, str) + reprlib.repr(value)
            self.problems[name] = f"{key} is {shown}, but {error}"
            return
        if len(distinct) > 1:
            self.problems[name] = f"{key} differs between layers: {reprlib.repr(distinct)}"
        else:
            self.values[name] = distinct[0]

    def divide_among_heads(self) -> None:
        """Both formats leave out a head's size when the heads share the hidden size equally."""
        hidden, heads = self.values.get("hidden"), self.values.get("heads")
        if hidden and heads and not hidden % heads:
            self.values["head_dim"] = hidden // heads
            del self.problems["head_dim"]


def read_model(given: str) -> Model:
    path = Path(given)
    try:
        if path.is_dir():
            path /= "config.json"
        with path.open("rb") as stream:
            data = stream.read(4)
            if data == b"GGUF":
                return _from_gguf(str(path))
            data += stream.read(_MOST_CONFIG_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; {_EXPECTED}") from error
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is a Git LFS pointer; fetch the file with `git lfs pull`")
    if path.suffix.lower() == ".gguf":
        raise InputError(f"{path}: this is not a GGUF file, as it does not start with 'GGUF'")
    if len(data) > _MOST_CONFIG_BYTES:
        limit = f"{_MOST_CONFIG_BYTES >> 20} MiB"
        raise InputError(f"{path}: too large for a config, which has at most {limit}; {_EXPECTED}")
    try:
        config = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not JSON ({error}); {_EXPECTED}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path}: this JSON is not an object; {_EXPECTED}")
    return _from_config(str(path), config)


def _from_config(path: str, config: Mapping[str, object]) -> Model:
    # At the top of a multimodal config, `hidden_size` may be a projector's.
    if text := _table(config.get("text_config")):
        config = {"vocab_size": config.get("vocab_size"), **text}
    rope = _table(config.get("rope_parameters")) or _table(config.get("rope_scaling"))
    # Models with several kinds of layer have one table for each kind.
    tables = [each for each in map(_table, rope.values()) if each] or [rope]
    if thetas := [table["rope_theta"] for table in tables if "rope_theta" in table]:
        config = {**config, "rope_theta": thetas[0] if len(thetas) == 1 else thetas}

    model = Model(path)
    for name, (_, *keys) in _KEYS.items():
        key = next((key for key in keys if config.get(key) is not None), keys[0])
        model.take(name, key, config.get(key))
    if config.get("head_dim") is None:
        model.divide_among_heads()
    if any((t.get("rope_type") or t.get("type")) not in (None, "default") for t in tables):
        model.rope_extras.append("scaling")
    fractions = ("partial_rotary_factor", "rotary_pct")
    if any(t.get(key) not in (None, 1) for t in (config, *tables) for key in fractions):
        model.rope_extras.append("partial rotation")
    return model


def _from_gguf(path: str) -> Model:
    try:
        from ptxcore_llm.gguf_header import Header
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path}: reading GGUF needs the extra `gguf`: run `pip install gguf`,"
            " or `pip install '.[gguf]'` in the clone"
        ) from error

    header = Header(path)
    family = header.value("general.architecture")
    if not isinstance(family, str):
        raise InputError(f"{path}: it has no general.architecture; of a split model, give part 1")
    model = Model(path)
    for name, (key, *_) in _KEYS.items():
        value = header.value(f"{family}.{key}")
        if name == "vocab" and value is None:
            value = header.length("tokenizer.ggml.tokens")
        model.take(name, f"{family}.{key}", value)
    if header.value(f"{family}.attention.key_length") is None:
        model.divide_among_heads()
    scaling = header.value(f"{family}.rope.scaling.type")
    if scaling not in (None, "none") or "rope_freqs.weight" in header.tensor_names:
        model.rope_extras.append("scaling")
    if header.value(f"{family}.rope.dimension_count") not in (None, model.values.get("head_dim")):
        model.rope_extras.append("partial rotation")
    return model


def _table(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}
