"""The example company's exports, parameters and reports, in one folder."""

import shutil
from pathlib import Path

from meterbook.inputs.exports import example_exports
from meterbook.model.errors import InputError
from meterbook.model.parameters import EXAMPLE_INPUT
from meterbook.model.progress import Progress
from meterbook.model.shipped import EXAMPLE_PARAMETERS
from meterbook.publish.folders import mark
from meterbook.publish.notebooks import built_in
from meterbook.publish.plan import Plan, Request
from meterbook.publish.report import Report, build_together
from meterbook.reading.paths import OUTPUT_MARKER


def build_example(out: Path, progress: Progress) -> list[Report]:
    exports, parameters = out / "exports", out / "params.yaml"
    text = EXAMPLE_PARAMETERS.read_text(encoding="utf-8").replace(f'"{EXAMPLE_INPUT}"', "exports")
    is_ours = (exports / OUTPUT_MARKER).exists()
    for path in (exports, parameters):
        if path.exists() and not is_ours:
            raise InputError(f"{path} was not written by Meterbook. Move it, or choose another --out.")
    progress("Generating the example company")
    mark(exports)
    shutil.copytree(example_exports(), exports, dirs_exist_ok=True)
    if not parameters.exists():  # A user's edits to it are theirs to keep.
        parameters.write_text(text, encoding="utf-8")
    names = sorted(built_in(), key=lambda name: name != "monthly")
    return build_together([Plan.of(Request(name, [], parameters, {}, out / name)) for name in names], progress)
