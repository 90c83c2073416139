"""Builds the benchmark's models, with random weights.

Each builder returns an `Example`: a module on the GPU, and the arguments to call it with.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from infill.errors import InputError

Example = tuple[Callable[..., Any], tuple[Any, ...]]


def vision(name: str, batch: int) -> Example:
    import torch

    with torch.device("cuda"):
        module = importlib.import_module("torchvision.models").get_model(name, weights=None)
    # With the default weights, ViT's head is zero and MobileNet's activations vanish, so any two
    # outputs would agree. Reset the linear layers, and run one pass in training mode to give the
    # batch norms their statistics.
    for part in module.modules():
        if isinstance(part, torch.nn.Linear):
            part.reset_parameters()
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1.0
    with torch.no_grad():
        module(torch.randn(4, 3, 224, 224, device="cuda"))
    return module.eval(), (torch.randn(batch, 3, 224, 224, device="cuda"),)


def training(name: str, batch: int) -> Example:
    """Builds a whole step of training. Its learning rate is 0, so every step gives one output."""
    import torch

    with torch.device("cuda"):
        module = importlib.import_module("torchvision.models").get_model(name, weights=None)
        inputs = torch.randn(batch, 3, 224, 224), torch.randint(1000, (batch,))
    optimizer = torch.optim.SGD(module.parameters(), lr=0, momentum=0.9)

    def step(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.enable_grad():
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(module(images), labels)
            torch.autograd.backward(loss)
            optimizer.step()
        return loss.detach()

    return step, inputs


def bert(batch: int) -> Example:
    """Builds BERT-small from PyTorch's own layers: 4 layers of width 512, on 128 tokens."""
    import torch
    from torch import nn

    layer = nn.TransformerEncoderLayer(512, 8, 2048, activation="gelu", batch_first=True)
    encoder = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    module = nn.Sequential(nn.Embedding(30522, 512), nn.LayerNorm(512), encoder)
    return module.cuda().eval(), (torch.randint(30522, (batch, 128), device="cuda"),)


def _from_configuration(kind: str, layers: int, device: str = "cuda", **settings: Any) -> Any:
    """Builds a transformers model in bfloat16 directly on the device, and downloads nothing."""
    import torch

    model_class = getattr(importlib.import_module("transformers"), kind)
    with torch.device(device):
        model = model_class(model_class.config_class(num_hidden_layers=layers, **settings))
    return model.to(torch.bfloat16).eval()


# `bert_small`, `vit_base` and `qwen` have the same shapes and inputs as the traces behind the
# predictions in docs/policies.md.


def bert_small(batch: int, layers: int = 4) -> Example:
    import torch

    module = _from_configuration(
        "BertForMaskedLM", layers, hidden_size=512, num_attention_heads=8, intermediate_size=2048
    )
    return module, (torch.randint(30522, (batch, 141), device="cuda"),)


def vit_base(batch: int, layers: int = 12) -> Example:
    import torch

    # ViT's own initialisation makes PyTorch compile a kernel at run time, so it is bypassed.
    module = _from_configuration("ViTModel", layers, "meta").to_empty(device="cuda")
    for name, values in module.named_parameters():
        is_scale = values.dim() == 1 and name.endswith("weight")
        torch.nn.init.normal_(values, mean=float(is_scale), std=0.02)
    return module, (torch.randn(batch, 3, 224, 224, device="cuda", dtype=torch.bfloat16),)


def qwen(batch: int, layers: int = 24) -> Example:
    """Builds Qwen1.5-0.5B without its head, for one pass over prompts of 559 tokens."""
    import torch

    module = _from_configuration(
        "Qwen2Model",
        layers,
        vocab_size=151936,
        hidden_size=1024,
        intermediate_size=2816,
        num_attention_heads=16,
        num_key_value_heads=16,
        use_cache=False,  # A cache in the output would prevent capture.
    )
    return module, (torch.randint(151936, (batch, 559), device="cuda"),)


DEFAULT: dict[str, Callable[..., Example]] = {
    "resnet50": partial(vision, "resnet50"),
    "mobilenet_v2": partial(vision, "mobilenet_v2"),
    "bert": bert,
    "vit": partial(vision, "vit_b_16"),
}
TRANSFORMERS: dict[str, Callable[..., Example]] = {
    "bert-small": bert_small,
    "vit-base": vit_base,
    "qwen": qwen,
}
STOCK = DEFAULT | TRANSFORMERS | {"resnet50-training": partial(training, "resnet50")}


def make_model(workload: str, layers: int | None = None) -> Example:
    """Builds the workload "MODEL@BATCH".

    MODEL is a name in `STOCK`, or MODULE:FUNCTION, which is called as FUNCTION(BATCH). `layers`
    shortens the models that come from transformers, for a quick check.
    """
    name, _, batch = workload.partition("@")
    module, _, function = name.partition(":")
    if not (name in STOCK or (module and function)) or not (batch or "1").isdecimal():
        raise InputError(
            f"unknown workload {workload!r}. Write MODEL@BATCH, with one of {', '.join(STOCK)}"
        )
    options = {"layers": layers} if layers and name in TRANSFORMERS else {}
    try:
        make = STOCK.get(name) or getattr(importlib.import_module(module), function)
        return make(int(batch or 1), **options)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"{name} cannot be made: {error}. Install it, or check its name"
        ) from error
