"""A box into which C++ is pasted, and out of which comes an encoding."""

import re
from collections.abc import Callable, Mapping

import ipywidgets

from ckbook.layout import EXAMPLES, Encoding, UnboundNamesError

from .view import Message, button, choice, row

_MAX_NAMES_TEXT = 10_000
_ASSIGNMENT = re.compile(
    r"[\s,;\ufeff]*([^=]+?)\s*=[^\S\n]*([-+]?(?:0[xX][0-9a-fA-F]{1,15}|[0-9]{1,18}))?[^\S\n]*(?=[\s,;]|$)"
)


def read_constants(text: str) -> dict[str, int]:
    """Text such as ``kM = 32, kN = 16``. A name with nothing after its ``=`` is still unbound."""
    if len(text) > _MAX_NAMES_TEXT:
        raise ValueError(f"the names have {len(text):,} characters; the limit is {_MAX_NAMES_TEXT:,}")
    constants, position, text = {}, 0, " ".join(text.split()).rstrip(",; ")
    while position < len(text):
        if (match := _ASSIGNMENT.match(text, position)) is None:
            raise ValueError(
                f"write names as name = whole number, with commas between them, not {text[position:][:40]!r}"
            )
        if match[2] is not None:
            constants[match[1]] = int(match[2], 16 if "x" in match[2].lower() else 10)
        position = match.end()
    return constants


class PasteBox(ipywidgets.Accordion):
    """Calls ``receive`` with each encoding that is read. What goes wrong is said, and the text is kept."""

    def __init__(
        self, text: str, constants: Mapping[str, int], receive: Callable[[Encoding], None], opened: bool
    ) -> None:
        self._receive, self.message = receive, Message()
        wide, style = {"width": "98%"}, {"description_width": "50px"}
        self.text = ipywidgets.Textarea(text.strip(), description="C++", rows=8, layout=wide, style=style)
        names = ", ".join(f"{name} = {int(value)}" for name, value in constants.items())
        self.names = ipywidgets.Text(
            names, description="names", placeholder="kM = 32, kN = 16", layout=wide, style=style
        )
        self.example = choice("or an example", ["", *EXAMPLES], "")
        self.example.observe(self._on_example, "value")
        body = ipywidgets.VBox([self.text, self.names, row(button("Show", self.read), self.example), self.message])
        super().__init__([body], titles=["Paste C++"], selected_index=0 if opened else None)

    def read(self) -> None:
        try:
            constants = read_constants(self.names.value)
            which = constants.pop("which", None)
            self._receive(Encoding.from_cpp(self.text.value, constants, which=which))
            self.message.say()
        except UnboundNamesError as error:
            typed = self.names.value.rstrip(", ")
            asked = {match[1] for match in _ASSIGNMENT.finditer(typed)}
            self.names.value = ", ".join(filter(None, [typed, *(f"{n} = " for n in error.names if n not in asked)]))
            self.message.say(f"No value for {', '.join(error.names)}. Fill in the names, and press Show.", problem=True)
        except ValueError as error:
            self.message.say(str(error) + (" (type it under names)" if "which=0" in str(error) else ""), problem=True)

    def _on_example(self, change: dict[str, str]) -> None:
        if change["new"]:
            self._receive(EXAMPLES[change["new"]])
            self.message.say()
            if self.text.value.strip() in ("", *(example.to_cpp() for example in EXAMPLES.values())):
                self.text.value = EXAMPLES[change["new"]].to_cpp()  # but never over the reader's own text
