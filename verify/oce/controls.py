"""The controls by which a repair's evidence rejects the statement that it repairs."""

from typing import Any

from ocerl.verify.claim import Control


def as_printed(name: str, **changes: Any) -> Control:
    """The control for a theorem or lemma of the OCE paper, such as "Lemma B.1".

    The evidence is rerun with `changes`, which are `printed=True` by default.
    """
    return Control(f"{name} as printed.", changes or {"printed": True}, f"oce-{name.split()[1]}")
