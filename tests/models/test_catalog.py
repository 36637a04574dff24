import numpy as np
import pytest

from remora.errors import RemoraError
from remora.jobs.rebuild import BUILDERS
from remora.models import catalog
from remora.models.model import Training


def test_each_shipped_model_has_a_command_that_rebuilds_it():
    assert catalog.shipped_names() == sorted(BUILDERS)


@pytest.mark.parametrize("name", catalog.shipped_names())
def test_a_shipped_model_matches_its_manifest_and_saves_to_the_same_bytes(name):
    model, manifest = catalog.shipped(name), catalog.shipped_manifest(name)
    assert (model.name, model.version, model.task) == (name, manifest["version"], manifest["task"])
    assert catalog.to_bytes(model, name) == catalog.shipped_bytes(name)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda weights: weights[:-9], "not a whole"),
        (lambda weights: b"", "not a whole"),
        (lambda weights: weights.replace(b'"format\\": 1', b'"format\\": 9'), "newer release"),
        (lambda weights: weights.replace(b'"kind\\": \\"rem-dqn', b'"kind\\": \\"os.exit'), "not a whole"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, words):
    with pytest.raises(catalog.BadModel, match=words):
        catalog.from_bytes(damage(catalog.shipped_bytes("rem-dqn")))


def test_weights_that_hold_nan_are_refused():
    model = catalog.from_bytes(catalog.shipped_bytes("rem-dqn"))
    tensors, settings = model.state()
    poisoned = {name: tensor * np.nan for name, tensor in tensors.items()}
    with pytest.raises(catalog.BadModel, match="NaN"):
        catalog.from_bytes(catalog.to_bytes(type(model).from_state(poisoned, settings), "poisoned"))


@pytest.mark.parametrize(("name", "tensor"), [("rem-dqn", "high"), ("rem-dqn", "out.weight"), ("pdqn", "mix.bias")])
def test_a_tensor_of_another_shape_is_refused(name, tensor):
    tensors, settings = catalog.shipped(name).state()
    with pytest.raises(ValueError, match="not those of this kind"):
        type(catalog.shipped(name)).from_state(tensors | {tensor: tensors[tensor][:-1]}, settings)


def test_a_device_that_torch_lacks_is_named():
    with pytest.raises(RemoraError, match="'abacus'"):
        Training(device="abacus")
