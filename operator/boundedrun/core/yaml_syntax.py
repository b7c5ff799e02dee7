"""What every reader of people's YAML needs: a safe parser, and a plain cause for its errors."""

import re

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.resolver import BaseResolver

_SLIPS = {
    r"^ *\t": "it is indented with a tab; use spaces",
    "\u00a0": "there is a no-break space on this line or the one above; use a plain space",
    "^```": "remove the Markdown fence around it",
    r"^\s*//": "a comment begins with #, not //",
}


class NodeReader(Composer, CParser, BaseResolver):
    """libyaml's parser, which kubectl's is a port of, under a composer that cannot overflow the C stack."""

    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)


def explain(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """The line's number, and what is wrong. The line itself is not shown, as it may hold a key."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    nearby = "\n".join(text.splitlines()[max(line - 2, 0) : line])
    slips = (words for pattern, words in _SLIPS.items() if re.search(pattern, nearby, re.MULTILINE))
    return line, "not valid YAML: " + next(slips, f"{error.problem} {error.context or ''}")
