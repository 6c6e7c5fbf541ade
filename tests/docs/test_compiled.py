"""C and C++ compile against the public headers alone. context/PAGE.h declares what a page leaves to
its reader."""

import os
import re

from samples import CONTEXT, ROOT, each, run

COMPILERS = {
    "c": [os.environ["CC"], "-xc", "-std=c17"],
    "cpp": [os.environ["CXX"], "-xc++", "-std=c++20", f"-I{ROOT}/bindings/cpp"],
}
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)


def program(sample):
    """A sample that includes anything must include all of Tandem that it uses."""
    lines = INCLUDE.findall(sample.text) or ["#include <tandem.h>"]
    if (context := CONTEXT / f"{sample.page.stem.lower()}.h").exists():
        lines.append(f'#include "{context}"')
    code = f'#line {sample.line} "{sample.page}"\n{INCLUDE.sub("", sample.text)}'
    defines_functions = re.search(r"^}$", sample.text, re.MULTILINE)
    return "\n".join([*lines, code if defines_functions else f"void statements(void) {{\n{code}}}"])


@each("c", "cpp")
def test_it_compiles(sample):
    options = [*WARNINGS, f"-I{ROOT}/include", "-fsyntax-only", "-"]
    run(*COMPILERS[sample.language], *options, input=program(sample))
