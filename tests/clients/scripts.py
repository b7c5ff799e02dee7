"""`reply` callbacks that walk each example's agent through several tool calls.

A script decides from the number of tool results in the request alone. So any model can take over at any
turn, and an agent that lost its conversation starts again from the first step.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from boundedrun.dev.simulator import Reply, ToolCall

HAIKU = "Tokens fall like leaves"
TITLE = "Autumn ledger"


@dataclass(frozen=True)
class Script:
    steps: list[list[ToolCall]]  # the calls of one step are made in parallel
    answer: str
    results: list[str]  # what the tools must have told the model by the end
    files: dict[str, str] = field(default_factory=dict)  # what is then in the workspace

    @property
    def turns(self):
        return len(self.steps) + 1

    def __call__(self, turn):
        made = 0
        for step in self.steps:
            if len(turn.tool_results) <= made and step[0].name in turn.tools:
                return Reply(tool_calls=step)
            made += len(step)
        told = "\n".join(turn.tool_results)
        missing = [result for result in self.results if result not in told]
        return Reply(f"The tools never said {missing}." if missing else self.answer)


def call(name, **arguments):
    return ToolCall(name, json.dumps(arguments))


POPULATIONS = Script(
    steps=[
        [call("population", city="Oslo"), call("population", city="Lima")],
        [call("population", city="Atlantis")],
    ],
    answer="Lima is about 14 times larger.",
    results=["720,000", "10,400,000", "unknown"],
)


@dataclass(frozen=True)
class FileTools:
    """How one coding agent is told to write a line to a file, and to read a file."""

    write: Callable[[str, str], ToolCall]
    read: Callable[[str], ToolCall]

    def haiku(self):
        return Script(
            steps=[
                [self.write("haiku.txt", HAIKU)],
                [self.read("haiku.txt")],
                [self.write("title.txt", TITLE)],
            ],
            answer="The haiku and its title are written.",
            results=[HAIKU],
            files={"haiku.txt": f"{HAIKU}\n", "title.txt": f"{TITLE}\n"},
        )

    def chapters(self, count):
        """Two turns a chapter: one writes both of its pages in parallel, and the next reads one back."""
        steps, results, files = [], [], {}
        for chapter in range(count):
            pages = {f"{chapter}{side}.txt": f"Page {chapter}{side}" for side in "ab"}
            steps += [[self.write(*page) for page in pages.items()], [self.read(f"{chapter}b.txt")]]
            results.append(pages[f"{chapter}b.txt"])
            files |= {f"{file}": f"{line}\n" for file, line in pages.items()}
        return Script(steps, "The book is written.", results, files)


FILE_TOOLS = {
    "claude-code": FileTools(
        write=lambda file, line: call("Write", file_path=file, content=f"{line}\n"),
        read=lambda file: call("Read", file_path=file),
    ),
    # This one appends, so a step that is done twice shows in the file.
    "codex": FileTools(
        write=lambda file, line: call("exec_command", cmd=f"echo {line} >>{file}", login=False),
        read=lambda file: call("exec_command", cmd=f"cat {file}", login=False),
    ),
    "gemini-cli": FileTools(
        write=lambda file, line: call("write_file", file_path=file, content=f"{line}\n"),
        read=lambda file: call("read_file", file_path=file),
    ),
    # Its tool for editing depends on the model's name, and its shell does not.
    "opencode": FileTools(
        write=lambda file, line: call("bash", command=f"echo {line} >>{file}", description="Write a line"),
        read=lambda file: call("read", filePath=file),
    ),
}


def census(count):
    """Two turns a district: one asks about two of its towns in parallel, and the next about a third."""
    steps, results = [], []
    for district in range(count):
        towns = [f"Villa {district}{letter}" for letter in "abc"]
        calls = [call("population", city=town) for town in towns]
        steps += [calls[:2], calls[2:]]
        results += [f"{town}: unknown" for town in towns]
    return Script(steps, "Nobody has counted them.", results)


# By the example's folder.
SCRIPTS = dict.fromkeys(("openai", "anthropic", "pydantic-ai", "langchain", "ai-sdk"), POPULATIONS) | {
    name: tools.haiku() for name, tools in FILE_TOOLS.items()
}
