"""Adds a step to every build: the bundle of Vega with which reports draw offline.

vl-convert makes it with V8, which reserves more address space than many clusters allow. So it runs
here, and never in an action.
"""

from pathlib import Path

import vl_convert
from setuptools import Command, setup
from setuptools.command.build import build

BUNDLE = "q2_lgtm/reports/assets/vega.js"
CREDIT = "/* Vega, Vega-Lite and Vega-Embed (BSD-3-Clause, https://vega.github.io) */"


class BuildVega(Command):
    """Follows setuptools' `SubCommand` protocol."""

    editable_mode = False

    def initialize_options(self) -> None:
        self.build_lib = None

    def finalize_options(self) -> None:
        self.set_undefined_options("build_py", ("build_lib", "build_lib"))

    def run(self) -> None:
        path = Path("." if self.editable_mode else self.build_lib, BUNDLE)
        # The function keeps the bundle's short names out of the page's scope.
        path.write_text(f"{CREDIT}\n(() => {{{vl_convert.javascript_bundle()}\n}})();", "utf-8")

    def get_outputs(self) -> list[str]:
        return [str(Path(self.build_lib, BUNDLE))]

    def get_output_mapping(self) -> dict[str, str]:
        return dict.fromkeys(self.get_outputs(), BUNDLE) if self.editable_mode else {}


class Build(build):
    sub_commands = (*build.sub_commands, ("build_vega", None))


setup(cmdclass={"build": Build, "build_vega": BuildVega})
