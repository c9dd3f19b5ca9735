import re
from pathlib import Path

import pytest
import tomlkit
import yaml

from q2_lgtm import __version__

ROOT = Path(__file__).parents[1]


def test_the_recipe_has_the_packages_version_and_dependencies():
    recipe = yaml.safe_load((ROOT / "recipe" / "recipe.yaml").read_text())
    settings = tomlkit.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    assert recipe["context"]["version"] == __version__
    # conda says `pytorch`, and needs `.0a0` to keep pre-releases out.
    build, run = (
        {re.sub(r" |py(?=torch)|\.0a0", "", line) for line in recipe["requirements"][stage]}
        for stage in ("host", "run")
    )
    python = f"python{project['requires-python']}"
    assert build == {python, "pip", *settings["build-system"]["requires"]}
    assert run == {python, "qiime2>=2024.5", "q2-types>=2024.5", *project["dependencies"]}


def test_the_recipes_own_test_passes(shell, tmp_path):
    recipe = yaml.safe_load((ROOT / "recipe" / "recipe.yaml").read_text())
    shell("\n".join(recipe["tests"][0]["script"]), tmp_path)


def test_a_report_is_written_under_a_cap_on_address_space(shell, tmp_path):
    script = (
        "import pathlib; from q2_lgtm.reports.page import write_page; "
        f"write_page(pathlib.Path('{tmp_path}'), 'Title', '', [])"
    )
    shell(f'ulimit -c 0 -v 10000000; python -c "{script}"', ROOT)
    assert "vegaEmbed" in (tmp_path / "vega.js").read_text("utf-8")


@pytest.mark.parametrize("path", sorted(ROOT.glob("environment-files/*")), ids=lambda p: p.stem)
def test_an_environment_file_installs_the_distribution_in_its_name_and_torch(path):
    framework, distribution, release = path.stem.split("-")[2:]
    environment = yaml.safe_load(path.read_text())
    assert environment["channels"][0].endswith(f"/{release}/{distribution}/released")
    torch = [] if distribution == "moshpit" else ["pytorch-cpu>=2.4.1"]  # MOSHPIT has its own
    expected = [f"{framework}-{distribution}", *torch, "pip", {"pip": [".."]}]
    assert environment["dependencies"] == expected
