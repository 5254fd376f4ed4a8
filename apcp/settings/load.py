"""Settings from the home's `apcp.toml` and the environment, which wins."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from apcp.errors import InputError
from apcp.settings import DEFAULT_HOME, FILE_NAME, Settings, setting_fields, variable_name


def home_folder() -> Path:
    return Path(os.environ.get("APCP_HOME") or DEFAULT_HOME).expanduser().absolute()


def load_settings(home: Path | None = None) -> Settings:
    home = home or home_folder()
    path = home / FILE_NAME
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}. Text needs quotes, and each setting may stand once.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    with explained(str(path)):
        for name, value in EnvSettingsSource(Settings)().items():
            written[name] = written[name] | value if isinstance(written.get(name), dict) else value
        return Settings(**{**written, "home": home})


@contextmanager
def explained(source: str) -> Iterator[None]:
    """Turns a refusal of settings into one message. Values are left out of it, because they may be secret."""
    try:
        yield
    except ValidationError as error:
        raise InputError("\n".join(_explain(fault, source) for fault in error.errors())) from None
    except SettingsError as error:
        raise InputError(f"An APCP_ variable cannot be read: {error}. Write lists and tables as JSON.") from None


def _explain(fault: ErrorDetails, source: str) -> str:
    name = ".".join(map(str, fault["loc"]))
    variable = variable_name(".".join(map(str, fault["loc"][:2])))
    where = variable if variable in os.environ else source
    if fault["type"] != "extra_forbidden":
        return f"{where}: {name}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."
    # A setting under the wrong [section] is as likely as a misspelt one.
    moved = [known for known in setting_fields() if known.rpartition(".")[2] == fault["loc"][-1]]
    close = moved or get_close_matches(name, setting_fields(), n=1)
    return f"{where}: {name} is not a setting. " + (f"Did you mean {close[0]}?" if close else "Remove it.")
