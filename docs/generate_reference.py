"""Write docs/reference.md from the settings' dataclasses and their comments: python docs/generate_reference.py"""

import ast
import dataclasses
import inspect
import io
import json
import re
import sys
import tokenize
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import yaml

from rlzoo import registry, schema
from rlzoo.config.catalog import BUILT_IN
from rlzoo.config.run import RunConfig, schema_of

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Configuration reference

<!-- Written by docs/generate_reference.py. Change the dataclasses or their comments, and run that again. -->

Every key of every built-in part. The defaults are the dataclasses' own, which the files in `conf/`
[override](configuration.md#where-a-value-comes-from): `--cfg` prints the values of a run, and `python -m rlzoo list`
describes the options. Keys that several parts have are listed once, and linked to. A resumed run cannot change
a key that is marked *fixed*, nor any under `network`."""
TYPE_NAMES = {bool: "bool", int: "int", float: "float", str: "text", NoneType: "null", Any: "any"}
# A row is read alone, so it cannot lean on its key ("of the GIF") or on the row above ("the same for the value").
FRAGMENT = re.compile(
    r"(of|in|for|on|at|to|or|and|as|that|which the|over|across|between|before|likewise|the same|null for)\b",
    re.IGNORECASE,
)
BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


class Reference:
    """A table for each dataclass, with only the keys that it declares. It links to its bases for the rest."""

    def __init__(self) -> None:
        self.parts = {group: _built_in_parts(group) for group in registry.PACKAGES}
        self.titles = {  # of the sections, by the dataclass whose table each has
            settings: _title(group, names) for group, parts in self.parts.items() for settings, names in parts.items()
        }
        self.waiting: list[type] = []  # dataclasses that are linked to, and are no part's own
        self.fragments: list[str] = []  # the rows whose meaning is missing, or is not a whole phrase

    def page(self) -> str:
        contents = " · ".join(f"[{group}](#{group})" for group in self.parts)
        blocks = [INTRODUCTION, f"[Top-level keys](#top-level-keys) · {contents}", "## Top-level keys"]
        blocks += [self._top_level(), *self._linked()]
        for group, parts in self.parts.items():
            blocks.append(f"## {group}")
            for settings, names in parts.items():
                blocks += self._part(group, names, settings)
            blocks += self._linked()
        return "\n\n".join(filter(None, blocks)) + "\n"

    def _top_level(self) -> str:
        text = (BUILT_IN / "config.yaml").read_text("utf-8")
        types = get_type_hints(RunConfig, include_extras=True)
        defaults = schema.defaults(RunConfig) | yaml.safe_load(text)
        comments = {key: meaning for key, (_, meaning) in _comments(RunConfig).items()}
        comments |= dict(re.findall(r"^(\w+):.* # (.*)", text, re.MULTILINE))
        keys = [key for key in schema.keys(RunConfig) if key not in self.parts]
        return _table([self._row(key, types[key], defaults, comments.get(key, "")) for key in keys])

    def _part(self, group: str, names: list[str], settings: type) -> Iterator[str]:
        yield f"### {_title(group, names)}"
        if options := [f"`{name}`" for name, part in _options(group).items() if part in names and name not in names]:
            yield f"Also chosen by: {', '.join(options)}."
        entry = f".{names[0] if len(names) == 1 else 'NAME'}" if group == "preprocess" else ""
        yield from self._described(settings, f"Keys under `{group}{entry}`") if schema.keys(settings) else ["No keys."]

    def _linked(self) -> Iterator[str]:
        while self.waiting:
            settings = self.waiting.pop(0)
            yield f"### {self.titles[settings]}"
            yield from self._described(settings, "")

    def _described(self, settings: type, opening: str) -> Iterator[str]:
        """Yield the paragraphs and the table of a dataclass."""
        yield ast.get_docstring(_source(settings)[0]) or ""
        comments = _comments(settings)
        ancestors = list(filter(dataclasses.is_dataclass, settings.__mro__))
        if bases := ", ".join(self._link(base) for base in settings.__bases__ if base in ancestors):
            yield f"{opening or 'Keys'}: those of {bases}{', and these.' if comments else '.'}"
        elif opening:
            yield f"{opening}:"
        types = get_type_hints(settings, include_extras=True)
        defaults = schema.defaults(settings)
        rows = []
        for key, (heading, _) in comments.items():
            # A key that is declared again, for another default, means what its base says.
            meanings = (_comments(ancestor).get(key, ("", ""))[1] for ancestor in ancestors)
            rows += [f"| | | | **{heading}** |"] if heading else []
            rows.append(self._row(key, types[key], defaults, next(filter(None, meanings), "")))
        yield _table(rows) if rows else ""

    def _row(self, key: str, hint: Any, defaults: dict[str, Any], comment: str) -> str:
        default = f"`{_written(defaults[key])}`" if key in defaults else "required"
        if dataclasses.is_dataclass(hint) and defaults.get(key) == schema.defaults(hint):  # they are in its table
            default = ""
        if not is_whole_phrase(comment):
            self.fragments.append(f"{key}: {comment}")
        cells = [f"`{key}`", self._type(hint), default, _tidied(comment).replace("|", r"\|")]
        return f"| {' | '.join(cells)} |"

    def _type(self, hint: Any) -> str:
        origin = get_origin(hint)
        arguments = get_args(hint)
        if origin is Annotated:
            bounded = f"{self._type(arguments[0])} {_bounds(arguments[1:])}".strip()
            return f"{bounded} (fixed)" if schema.FIXED in arguments[1:] else bounded
        if origin is Literal:
            return ", ".join(f"`{value}`" for value in arguments)
        if origin in (Union, UnionType):
            return " or ".join(map(self._type, arguments))
        if origin is tuple:
            return f"[{', '.join(self._type(item) for item in arguments if item is not ...)}]"
        if origin is list:
            return f"list of {self._type(arguments[0])}"
        if origin is dict:
            return "dictionary" if arguments[1] is Any else f"dictionary of {self._type(arguments[1])}"
        return self._link(hint) if dataclasses.is_dataclass(hint) else TYPE_NAMES.get(hint, str(hint))

    def _link(self, settings: Any) -> str:
        if settings not in self.titles:
            name = settings.__name__
            package = settings.__module__.split(".")[1]
            self.titles[settings] = f"{name} ({package})" if name in self.titles.values() else name
            self.waiting.append(settings)
        title = self.titles[settings]
        return f"[{title}](#{re.sub(r'[^a-z0-9_ ]', '', title.lower()).replace(' ', '-')})"


def is_whole_phrase(meaning: str) -> bool:
    """Return whether a row's meaning can be read alone. A clause such as "for images, the width" opens a sentence."""
    if len(meaning.split()) < 2:
        return False
    opens_a_sentence = re.match(r"(for|in|on|at)\b[^,;.]*[,:] (?!and|or|as)", meaning, re.IGNORECASE)
    return bool(opens_a_sentence) or not FRAGMENT.match(meaning)


def _tidied(meaning: str) -> str:
    """Drop the last full stop, and start with a capital unless the first word is a name such as total_steps."""
    meaning = meaning.removesuffix(".")
    starts_with_a_word = re.match(r"[a-z'-]+[ ,:;]", meaning)
    return meaning[0].upper() + meaning[1:] if starts_with_a_word else meaning


def _title(group: str, names: list[str]) -> str:
    return f"{group}: {', '.join(names)}"


def _built_in_parts(group: str) -> dict[type, list[str]]:
    """Return the names of a group's parts by their dataclass, in an order that does not depend on imports."""
    parts: dict[type, list[str]] = {}
    for name, part in sorted(registry.parts(group).items()):
        if name not in registry.added_parts(group):
            parts.setdefault(schema_of(part), []).append(name)
    return parts


@cache
def _options(group: str) -> dict[str, str | None]:
    """Return the part that each of a group's files names."""
    files = {file.stem: yaml.safe_load(file.read_text("utf-8")) for file in sorted((BUILT_IN / group).glob("*.yaml"))}
    return {option: values.get(group, values).get("name") for option, values in files.items()}


@cache
def _source(settings: type) -> tuple[ast.ClassDef, dict[int, tokenize.TokenInfo]]:
    """Return a class's syntax tree, and its module's comments by line number."""
    text = inspect.getsource(sys.modules[settings.__module__])
    classes = {node.name: node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)}
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return classes[settings.__name__], {token.start[0]: token for token in tokens if token.type == tokenize.COMMENT}


@cache
def _comments(settings: type) -> dict[str, tuple[str, str]]:
    """Return a heading and a meaning for each key that a class declares.

    The meaning is the comments above the key and beside it. A first line above that ends in a colon is the heading.
    """
    node, comments = _source(settings)

    def is_alone(line: int) -> bool:
        return line in comments and comments[line].line.lstrip().startswith("#")

    def text(line: int) -> str:
        return re.sub(r"# (noqa|type|fmt):.*", "", comments[line].string).strip().removeprefix("# ")

    found = {}
    for field in node.body:
        if isinstance(field, ast.AnnAssign) and (key := ast.unparse(field.target)) in schema.keys(settings):
            above = [text(line) for line in takewhile(is_alone, range(field.lineno - 1, 0, -1))][::-1]
            beside = [text(line) for line in range(field.lineno, field.end_lineno + 1) if line in comments]
            heading = above.pop(0) if above and above[0].endswith(":") else ""
            found[key] = (heading, " ".join(above + beside).strip())
    return found


def _bounds(annotations: tuple[Any, ...]) -> str:
    limits = [limit for annotation in annotations for limit in getattr(annotation, "metadata", ())]
    found = {name: _number(getattr(limit, name)) for name in BOUNDS for limit in limits if hasattr(limit, name)}
    if found.keys() == {"ge", "le"}:
        return f"from {found['ge']} to {found['le']}"
    return " and ".join(f"{BOUNDS[name]} {value}" for name, value in found.items())


def _number(value: float) -> str:
    is_huge_power = isinstance(value, int) and value > 2**20 and value.bit_count() == 1
    return f"2^{value.bit_length() - 1}" if is_huge_power else f"{value:,}"


def _written(value: Any) -> str:
    """Return a value as an override takes it."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_written(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_written, value))}]"
    if isinstance(value, float):
        return re.sub(r"e([+-])0", r"e\1", f"{value:g}")
    return value if isinstance(value, str) and value else json.dumps(value)


def _table(rows: list[str]) -> str:
    return "\n".join(["| Key | Type | Default | Meaning |", "|---|---|---|---|", *rows])


if __name__ == "__main__":
    reference = Reference()
    PAGE.write_text(reference.page(), "utf-8")
    if reference.fragments:
        sys.exit("\n".join(["Give each of these settings a comment that is a whole phrase:", *reference.fragments]))
