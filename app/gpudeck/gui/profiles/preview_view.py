"""The exact command and variables for each host."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QSyntaxHighlighter, QTextCharFormat, QTextOption
from PySide6.QtWidgets import QApplication, QFrame, QTextEdit

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import button, copy_button
from gpudeck.gui.widgets.layout import STRETCH, clear, column, panel, row, rule
from gpudeck.gui.widgets.text import ElidedLabel, Label

MAX_BLOCKS = 32
SHOW_WRAPPER = "Show wrapper"
HIDE_WRAPPER = "Hide wrapper"


class Block(NamedTuple):
    """One block of the preview. `faults` are the words in its text that preflight rejects.

    `plain` is the text without our own wrapper, if it has one. Copying always gives `text`.
    """

    title: str
    subtitle: str
    text: str
    faults: tuple[str, ...] = ()
    plain: str = ""


class _ValueHighlighter(QSyntaxHighlighter):
    faults: tuple[str, ...] = ()

    def highlightBlock(self, text: str) -> None:
        for match in re.finditer(r"""(?<==)(?:'[^']*'|"[^"]*"|[^\s'"])+""", text):
            self.setFormat(match.start(), len(match.group()), theme.color(Tone.ACCENT))
        wrong = QTextCharFormat()
        wrong.setForeground(theme.color(Tone.ERROR))
        wrong.setBackground(theme.tint(Tone.ERROR))
        wrong.setFontUnderline(True)
        for word in self.faults:
            for match in re.finditer(rf"(?<![\w.-]){re.escape(word)}(?![\w.-])", text):
                self.setFormat(match.start(), len(word), wrong)


class _Code(QTextEdit):
    """A read-only code box that is as tall as its text."""

    def __init__(self, text: str, faults: tuple[str, ...]) -> None:
        super().__init__(readOnly=True)
        self.setProperty("kind", "code")
        self.setFont(theme.font(12, mono=True))
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.document().setDocumentMargin(0)
        self._highlighter = _ValueHighlighter(self.document())
        self._highlighter.faults = faults
        self.setAccessibleName("Commands")
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.setPlainText(text)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange:
            self._highlighter.rehighlight()

    def _fit(self) -> None:
        self.setFixedHeight(int(self.document().size().height()) + 4)


class PreviewView(QFrame):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self.blocks: Sequence[Block] = ()
        self._list = column(spacing=0)
        self._note = Label(tone=Tone.MUTED, wrap=True)
        self._note.setContentsMargins(16, 0, 16, 14)
        self._copy_all = button("Copy all", self._copy, kind="link")
        self._shows_wrapper = False
        self._wrapper = button(SHOW_WRAPPER, self._toggle_wrapper, kind="link")
        self._wrapper.setToolTip(
            "The shells and variables that GPU Deck adds. Copy always includes them."
        )
        self.title = Label(title, bold=True)
        heading = row(self.title, STRETCH, self._wrapper, self._copy_all, margins=(16, 9, 12, 9))
        self.setLayout(column(heading, self._list, self._note, spacing=0))

    def show_blocks(self, blocks: Sequence[Block], note: str = "") -> None:
        hidden = len(blocks) - MAX_BLOCKS
        self._note.say(f"{hidden} more are in Copy all." if hidden > 0 else note)
        self._copy_all.setVisible(bool(blocks))
        self._wrapper.setVisible(any(block.plain for block in blocks))
        if blocks != self.blocks:
            self.blocks = blocks
            self._fill()

    def _toggle_wrapper(self) -> None:
        self._shows_wrapper = not self._shows_wrapper
        self._wrapper.setText(HIDE_WRAPPER if self._shows_wrapper else SHOW_WRAPPER)
        self._fill()

    def _fill(self) -> None:
        clear(self._list)
        for block in self.blocks[:MAX_BLOCKS]:
            shown = block.text if self._shows_wrapper else block.plain or block.text
            self._list.addWidget(rule())
            self._list.addWidget(_block_view(block, shown))

    def _copy(self) -> None:
        # A script must keep its first line.
        texts = (
            b.text if b.text.startswith("#!") else f"# {b.title}\n{b.text}" for b in self.blocks
        )
        QApplication.clipboard().setText("\n\n".join(texts))


def _block_view(block: Block, shown: str) -> QFrame:
    names = (
        ElidedLabel(block.title, 12, bold=True),
        ElidedLabel(block.subtitle, 11, tone=Tone.MUTED),
    )
    label = panel(column(*names, STRETCH, spacing=2))
    label.setFixedWidth(64)
    copy = column(copy_button("Copy", lambda: block.text), STRETCH)
    return panel(
        row(
            label,
            (column(_Code(shown, block.faults), STRETCH), 1),
            copy,
            margins=(16, 10, 10, 10),
        )
    )
