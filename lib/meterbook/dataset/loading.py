"""From parameters to a dataset, step by step."""

from meterbook.dataset.dataset import Dataset
from meterbook.inputs.exports import Inputs
from meterbook.model.parameters import Parameters


def load_dataset(parameters: Parameters, inputs: Inputs | None = None, latest: bool = False) -> Dataset:
    return Dataset(parameters, inputs, latest)
