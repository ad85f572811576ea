"""The manual agrees with the code. `make docs` runs this file, to rewrite the generated pages."""

import json
import re
import typing

import pytest
import typer
from support import ROOT

import meterbook
from meterbook.cli import app
from meterbook.model.group import Group
from meterbook.model.parameters import Parameters, json_schema

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INTRODUCTION = """# Parameters

Give these in a YAML file with `-f`, or one at a time with `-p`. None is required, and an unknown name is an error.
[`params/demo.yaml`](../params/demo.yaml) is an example, and there is a [JSON Schema](parameters.schema.json).
Where a price is not given, the list price shown here is used
for reports in US dollars, and the page says so.

| Name | Default | Meaning |
|---|---|---|
"""


def groups_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Group):
        return [annotation]
    return [group for inner in typing.get_args(annotation) for group in groups_in(inner)]


def rows(model, prefix=""):
    for name, field in model.model_fields.items():
        assert field.description, f"{prefix}{name} has no description"
        name = prefix + (field.alias or name)
        is_plain = isinstance(field.default, str | int | float)
        default = "required" if field.is_required() else f"`{field.default}`" if is_plain else ""
        yield f"| `{name}` | {default} | {field.description} |\n"
        joint = {dict: ".NAME.", list: "[]."}.get(typing.get_origin(field.annotation), ".")
        for group in groups_in(field.annotation):
            yield from rows(group, name + joint)


def generated():
    return {
        ROOT / "docs/parameters.md": INTRODUCTION + "".join(rows(Parameters)),
        ROOT / "docs/parameters.schema.json": json.dumps(json_schema(), indent=1) + "\n",
    }


def test_generated_pages_are_current():
    for path, text in generated().items():
        assert path.read_text(encoding="utf-8") == text, "run: make docs"


def test_every_command_option_and_question_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name, verb in typer.main.get_command(app).commands.items():
        assert verb.help and f"meterbook {name}" in manual
        assert [o for option in verb.params for o in option.opts if o.startswith("-") and o not in manual] == []
    assert [name for name in vars(meterbook.Book) if not name.startswith("_") and f"`{name}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_python_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.S)[1], {})
    assert "orders_enrich" in capsys.readouterr().out


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
