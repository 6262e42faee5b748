"""What a run of the tool gives: a result, or an error."""

from __future__ import annotations

import html
from typing import Any


class Error(RuntimeError):
    """The job could not be done. `code`, `file`, `place`, `cause` and `remedy` are those of the tool's error."""

    def __init__(self, message: str, parts: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.code, self.file, self.place, self.cause, self.remedy = (
            (parts or {}).get(name) for name in ("code", "file", "place", "cause", "remedy")
        )


class Result:
    """A command's report. Each field of its JSON is an attribute, and `str()` gives its text.

    It is true only if its `verdict` is "match". It is false for "different", and for "inconclusive".
    """

    def __init__(self, json: dict[str, Any], text: str, html: str | None, exit_status: int) -> None:
        self.json, self.html, self.exit_status, self._text = json, html, exit_status, text

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("json", {})
        if name not in fields:
            raise AttributeError(f"this report has no field {name!r}, only {', '.join(fields)}")
        return fields[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.json]

    def __bool__(self) -> bool:
        return self.exit_status == 0

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        """For a notebook. The frame keeps the page's styles out of it."""
        if self.html is None:
            return f"<pre>{html.escape(self._text)}</pre>"
        return f'<iframe srcdoc="{html.escape(self.html)}" style="width:100%;height:40em;border:0"></iframe>'
