"""The Jinja environment behind every page and mail."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined

TEMPLATES = Path(str(files("apcp") / "templates"))


@cache
def environment(overrides: Path | None = None) -> Environment:
    """A file in `overrides` replaces the template of its name, and can extend that one as `default/NAME`."""
    built_in = FileSystemLoader(TEMPLATES)
    own = [FileSystemLoader(overrides, encoding="utf-8-sig")] if overrides else []
    templates = Environment(
        loader=ChoiceLoader([*own, built_in, PrefixLoader({"default": built_in})]),
        autoescape=lambda name: not (name or "").endswith(".txt"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["ink"] = ink
    return templates


def ink(background: str) -> str:
    """Black or white for bold text on a #RRGGBB colour, by its luminance. White reads better on pure red."""
    red, green, blue = (((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in bytes.fromhex(background[1:]))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.22 else "#ffffff"
