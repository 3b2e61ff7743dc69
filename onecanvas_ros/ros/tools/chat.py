"""A conversation with a running node, in a terminal."""

import sys
from typing import Any

from onecanvas_ros.core.errors import InvalidQueryError, OneCanvasError
from onecanvas_ros.core.records import Method
from onecanvas_ros.objects.formatting import coordinates, describe, printable, trust
from onecanvas_ros.objects.marks import POINTERS, SLOTS
from onecanvas_ros.ros.client import Client
from onecanvas_ros.ros.conversions import METHODS

HELP = """\
Type a question. Each is answered on its own, from where the robot stands.
  /locate chair, door      finds things, and numbers them
  How far is @1 from @2?   points at them
  What is this?            'this', 'that' or @ stands for a point just clicked in RViz
  /help, /quit             Ctrl-C stops an answer, and Ctrl-D leaves"""


class Chat:
    def __init__(self, client: Client, max_new_tokens: int = 0, method: Method = "canvas") -> None:
        self._method = method
        self._client = client
        self._max_new_tokens = max_new_tokens
        self._located: list[Any] = []
        self._shown = ""

    def run(self) -> bool:
        """Until the input ends. False if that is a pipe or a file, and a line of it failed."""
        self._client.connect()
        typed, sound = sys.stdin.isatty(), True
        if typed:
            print(HELP)
        while True:
            try:
                line = input("> " if typed else "").strip()
            except (EOFError, KeyboardInterrupt):
                print(end="\n" if typed else "")
                return sound or typed
            if line in ("/quit", "/exit"):
                return sound or typed
            try:
                self.hear(line)
            except OneCanvasError as error:
                sound = False
                print(f"Error: {printable(str(error))}", file=sys.stderr, flush=True)
            except KeyboardInterrupt:
                print("Stopped.", file=sys.stderr, flush=True)
                if not typed:
                    return False

    def hear(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        if command == "/locate":
            self._locate(rest)
        elif command == "/help":
            print(HELP)
        elif command.startswith("/"):
            raise InvalidQueryError(f"There is no command {command[:40]!r}.", "Try /help.")
        elif line:
            self._ask(line)

    def _locate(self, text: str) -> None:
        self._located = self._client.locate(text)
        for number, each in enumerate(self._located, 1):
            at = each.position
            line = describe(
                each.label, each.confidence, each.distance, each.bearing, (at.x, at.y, at.z)
            )
            print(f"@{number} {line}" + ("" if each.has_goal else "; no goal"), flush=True)
        if not self._located:
            print("Nothing of the kind has been seen.", flush=True)

    def _ask(self, line: str) -> None:
        question, marks = self._pointed(line)
        self._shown = ""
        try:
            answer = self._client.ask(
                question,
                marks,
                method=self._method,
                on_text=self._show,
                max_new_tokens=self._max_new_tokens,
            )
        except BaseException:
            print(end="\n" if self._shown else "", flush=True)
            raise
        if self._shown != printable(answer.text):  # a later token respelt earlier ones
            print(f"\n{printable(answer.text)}", end="")
        print(" [cut at the token limit]" if answer.truncated else "", flush=True)
        note = trust(METHODS[answer.method], answer)
        print(f"({note})", file=sys.stderr, flush=True)

    def _pointed(self, line: str) -> tuple[str, list[Any]]:
        """The question with an @ for each mark. Clicks serve only the next question."""
        clicks = self._client.clicks()
        if "" not in SLOTS.findall(line) and 0 < len(POINTERS.findall(line)) <= len(clicks):
            line = POINTERS.sub("@", line)
        wanted = SLOTS.findall(line).count("")
        if wanted > len(clicks):
            raise InvalidQueryError(
                f"The question has {wanted} @, and {len(clicks)} points were clicked.",
                "Click each with RViz's Publish Point and ask again, or use /locate and @1.",
            )
        clicks = clicks[len(clicks) - wanted :]
        for each in clicks:
            at = each.point
            print(f"Pointing at {coordinates((at.x, at.y, at.z))}.", file=sys.stderr)
        marks = [
            self._numbered(int(each)) if each else clicks.pop(0) for each in SLOTS.findall(line)
        ]
        return SLOTS.sub("@", line), marks

    def _numbered(self, number: int) -> Any:
        if not 0 < number <= len(self._located):
            raise InvalidQueryError(
                f"There is no @{number}: the last /locate found {len(self._located)} things.",
                "Find it first, as in '/locate chair'.",
            )
        return self._located[number - 1]

    def _show(self, text: str) -> None:
        text = printable(text)
        if text.startswith(self._shown):
            print(text[len(self._shown) :], end="", flush=True)
            self._shown = text
