"""A methods section, with numbered references from citations.bib."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import bibtexparser
from bibtexparser.latexenc import latex_to_unicode

from q2_lgtm.reports.page import Quotation, Section

_MARK = "\0"  # can't be in a metadata file, so no user's name is taken for a citation
_SOURCE_FIELDS = ("journal", "howpublished", "volume", "pages", "year")


def cite(key: str) -> str:
    return f"{_MARK}{key}{_MARK}"


def methods_section(sentences: Sequence[str]) -> Section:
    """One paragraph, in which each `cite` becomes the number of its reference."""
    text, citation = " ".join(filter(None, sentences)), f"{_MARK}(\\w+){_MARK}"
    keys = list(dict.fromkeys(re.findall(citation, text)))
    paragraph = re.sub(citation, lambda match: f"[{keys.index(match[1]) + 1}]", text)
    references = [f"[{number}] {_reference(key)}" for number, key in enumerate(keys, 1)]
    return Section(
        "Methods",
        [
            "Written from this analysis's settings, to paste into a paper.",
            Quotation([paragraph, *references]),
        ],
    )


@cache
def _reference(key: str) -> str:
    # Parsing the whole file would take longer than writing some pages.
    entries = re.split(r"\n(?=@)", (files("q2_lgtm") / "citations.bib").read_text("utf-8"))
    (text,) = (each for each in entries if re.match(rf"@\w+{{{key},", each))
    (entry,) = bibtexparser.loads(text).entries
    fields = {name: latex_to_unicode(text).replace("--", "–") for name, text in entry.items()}
    surnames = [name.split(",")[0] for name in fields.get("author", "").split(" and ")]
    parts = [
        ", ".join(surnames) if len(surnames) <= 3 else f"{surnames[0]} et al",
        fields["title"],
        ", ".join(fields[name] for name in _SOURCE_FIELDS if name in fields),
        f"doi:{entry['doi']}" if "doi" in entry else entry.get("url"),
    ]
    return ". ".join(filter(None, parts))
