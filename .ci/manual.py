"""MkDocs hooks: the API reference lists every public name, and formulas are set as MathML."""

import html
import re
import shutil
from importlib.resources import files

import ocerl
from ocerl.experiments.report.mathml import mathml

FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def entries(package):
    for name in sorted(package.__all__, key=str.lower):
        thing = getattr(package, name)
        if hasattr(thing, "__all__"):
            yield from entries(thing)
        else:
            heading = f"{package.__name__}.{name}"
            options = f"    options: {{heading: {heading}, toc_label: {heading}}}"
            yield f"::: {thing.__module__}.{thing.__name__}\n{options}\n"


def on_page_markdown(markdown, page, **_):
    is_reference = page.file.src_uri == "reference.md"
    return "\n".join([markdown, *entries(ocerl)]) if is_reference else markdown


def on_page_content(content, **_):
    def typeset(found):
        large = found[1] == "div"
        formula = mathml(html.unescape(found[2]), large=large)
        return f'<div class="formula">{formula}</div>' if large else str(formula)

    return FORMULA.sub(typeset, content)


def on_post_build(config, **_):
    for name in ("math.woff", "math-licence.txt"):
        shutil.copy(files("ocerl.experiments.report") / name, config.site_dir)
