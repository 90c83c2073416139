"""Tests that real models get the lanes that a prediction shows for them."""

import itertools
import tempfile
from pathlib import Path

import torch
from support import ModelTest

import infill
from infill import _c

# Each model's number of rows, and its weight.
MODELS = {"small": (4, 1), "wide": (4096, 1), "heavy": (512, 2)}


class Lanes(ModelTest):
    def add_models(self, order, folder):
        """Returns each model's lane, and saves the profiles of the warm-ups in `folder`."""
        with infill.Scheduler(green_lanes="all") as gpu:
            models = []
            for name in order:
                rows, weight = MODELS[name]
                layers = torch.nn.Sequential(*(torch.nn.ReLU() for _ in range(6)))
                example = torch.zeros(rows, 1024, device="cuda")
                models.append(gpu.add_model(layers, (example,), name=name, weight=weight))
                path = bytes(folder / f"{name}.json")
                self.assertEqual(
                    _c.function("tenant_save_profile")(models[-1].tenant._handle, path), 0
                )
            return {t["name"]: t["lane"]["sms_granted"] for t in gpu.snapshot()["tenants"]}

    def test_three_models_in_any_order_end_with_the_lanes_that_predict_shows(self):
        self.gpu.close()
        for order in itertools.permutations(MODELS):
            with self.subTest(order), tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                lanes = self.add_models(order, folder)
                tenants = "".join(
                    f'[[tenant]]\nname = "{name}"\nworkload = "{name}.json"\nweight = {weight}\n'
                    for name, (_, weight) in MODELS.items()
                )
                (folder / "mix.toml").write_text(f'duration = "1ms"\n{tenants}')
                policy = infill.predict(folder / "mix.toml")["policies"][-1]
                self.assertEqual(policy["name"], "infill")
                self.assertEqual(lanes, {t["name"]: t["lane_sms"] for t in policy["tenants"]})
                self.assertEqual(sum(lanes.values()), 132)
