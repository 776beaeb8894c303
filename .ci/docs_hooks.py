"""What MkDocs needs to be told in order to build the manual."""

import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    """Pages link to the repository's examples, so the site carries them."""
    for path in ROOT.glob("examples/**/*.*"):
        if path.suffix != ".pyc":
            files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    """The site has the examples inside the manual, one folder nearer than the repository has them."""
    return re.sub(r"\]\(\.\./((?:\.\./)*examples/)", r"](\1", markdown)


class AttrsFields(griffe.Extension):
    """Show a field's default, not the `attrs.field` call that declares it."""

    def on_attribute_instance(self, *, attr, **_):
        if isinstance(attr.value, griffe.ExprCall) and str(attr.value.function) == "attrs.field":
            defaults = (each.value for each in attr.value.arguments if getattr(each, "name", "") == "default")
            attr.value = next(defaults, None)
