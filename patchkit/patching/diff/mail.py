"""Turns a diff with a description of any kind into a mail that `git am` takes."""

import re
import textwrap
from email.header import Header
from email.utils import formataddr, parseaddr

from patchkit.patching.diff.reader import MAIL_START, parse_diffs
from patchkit.support.files import encode

# What `git format-patch --zero-commit` starts with. The date is a fixed mark, and means nothing.
_FIRST_LINE = f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
_ENCODING = "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n"
_AUTHOR = re.compile(r"(?im)^(?:From|Author):[ \t]*(.*@.*)\n")
# Debian's DEP-3 header, whose further lines are indented, with a dot for a blank one.
_TITLE = re.compile(r"(?im)^(?:Subject|Description):[ \t]*(?:\[PATCH[^]\n]*\][ \t]*)?(.*)\n((?:[ \t].*\n)*)")
_GIT_SHOW = re.compile(r"\Acommit [0-9a-f]{40}.*\n(?:\w+: .*\n)*")
# These say when patchkit needs the patch, which is of no use in upstream's log.
_OWN_TRAILER = re.compile(r"(?im)^(?:Upstream-Status|Needed-While|When):.*\n")
_SEPARATOR = re.compile(r"(?m)^---[ \t]*\n")
# `git am` would take these for the diff's start, for the next mail, or for headers.
_MISLEADING = re.compile(r"(?im)^(?=--- |diff -|Index: |From |From:|Subject:|Date:)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
# git's convention for a subject.
_LONGEST_SUBJECT = 72


def as_mail(text: str, title: str, author: str) -> str:
    """`text` is one diff. `title` and `author` serve where its description has none."""
    (diff,) = parse_diffs(text, title, None, lambda warning: None)
    head = diff.head
    starts = [line.start() for line in re.finditer(r"(?m)^From .*", head) if MAIL_START.match(line[0])]
    if starts and _AUTHOR.search(head, starts[-1]):
        # Its author and date stay. A cover letter goes, as `git am` stops at a mail with no diff.
        return text[starts[-1] :]

    if found := _AUTHOR.search(head):
        author = found[1]
    description, *below = _SEPARATOR.split(head, maxsplit=1)
    notes = "".join(_OWN_TRAILER.findall(description) + below)
    subject, body = _message(_OWN_TRAILER.sub("", description), title)
    headers = f"From: {_address(author)}\nSubject: [PATCH] {_header(subject)}\n{_ENCODING}"
    if body:
        body = _MISLEADING.sub(" ", body) + "\n"
    return f"{_FIRST_LINE}{headers}\n{body}---\n{notes}\n{text[len(head) : len(text) - len(diff.tail)]}\n"


def _message(description: str, title: str) -> tuple[str, str]:
    """The subject and the body."""
    description = textwrap.dedent(_AUTHOR.sub("", _GIT_SHOW.sub("", description), count=1))
    if found := _TITLE.search(description):
        details = re.sub(r"(?m)^\.$", "", textwrap.dedent(found[2]))
        others = description[: found.start()] + description[found.end() :]
        paragraphs = [part.strip() for part in (details, others) if part.strip()]
        return found[1].strip() or title, "\n\n".join(paragraphs)

    description = description.strip()
    paragraph, _, rest = description.partition("\n\n")
    whole = " ".join(paragraph.split())
    if len(whole) <= _LONGEST_SUBJECT:
        return whole.removesuffix(".") or title, rest.strip()
    sentence = _SENTENCE_END.split(whole, maxsplit=1)[0]
    if len(sentence) <= _LONGEST_SUBJECT:
        return sentence.removesuffix("."), description
    return title, description


def _address(author: str) -> str:
    name, address = parseaddr(_valid(author))
    if not address.isascii():
        return _valid(author)
    return formataddr((name, address))


def _header(text: str) -> str:
    if text.isascii():
        return text
    return Header(_valid(text), "utf-8").encode()


def _valid(text: str) -> str:
    """A description may be in any encoding, and a header must be in the one that it names."""
    return encode(text).decode(errors="replace")
