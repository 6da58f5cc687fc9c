"""The main window: navigation, pages, menus, footer and tray icon."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QSize
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QMainWindow

from gpudeck.gui import marks, theme
from gpudeck.gui.background import may_quit_now
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.fleet.free_watch_view import FreeGpusBanner
from gpudeck.gui.footer import Footer
from gpudeck.gui.hosts.login_dialog import LoginDialogs
from gpudeck.gui.menus import fill_menu_bar
from gpudeck.gui.pages import Pages
from gpudeck.gui.status_page_settings import ServingReporter
from gpudeck.gui.tray import Tray
from gpudeck.gui.widgets.banner import Banner
from gpudeck.gui.widgets.layout import column, panel, row
from gpudeck.gui.widgets.tab_order import order_tabs
from gpudeck.gui.window_state import WindowState
from gpudeck.services import Deck, Notice

FIRST_SIZE = QSize(1440, 900)
FRAME = QSize(16, 56)  # Room for the title bar and borders, whose size is unknown until shown.


class MainWindow(QMainWindow):
    """The application's window. It connects to no host until `start`.

    `badge` labels a lab that is not the real one. `open_demo` is offered on an empty fleet.
    """

    health = property(lambda self: self.pages.health)
    network = property(lambda self: self.pages.network)
    profiles = property(lambda self: self.pages.profiles)
    jobs = property(lambda self: self.pages.jobs)
    usage = property(lambda self: self.pages.usage)

    def __init__(
        self,
        deck: Deck,
        badge: str = "",
        open_demo: Callable[[], None] | None = None,
    ) -> None:
        super().__init__()
        self.bridge = bridge = Bridge(deck, self, is_throwaway=bool(badge))
        self._has_leave_to_quit = False
        self._follow_theme()
        self.pages = Pages(bridge, open_demo)
        self.navigation = self.pages.navigation
        self.fleet = self.pages.fleet
        self.tray = Tray(bridge, self)
        self.banner = Banner(dismissible=True)
        self.free_banner = FreeGpusBanner(bridge)
        self._logins = LoginDialogs(bridge, self)
        self._serving_reporter = ServingReporter(bridge)
        self.window_state = WindowState(deck.catalog.home.window_state, self, self.pages)
        fill_menu_bar(self, bridge, self.pages, open_demo)
        self._lay_out(badge)
        self.pages.setFocus()
        self._connect()
        self.setWindowTitle(f"GPU Deck – {badge}" if badge else "GPU Deck")
        self.resize((self.screen().availableSize() - FRAME).boundedTo(FIRST_SIZE))
        self.window_state.restore_frame()

    def start(self) -> None:
        self.bridge.start()
        self.window_state.restore_page()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._has_leave_to_quit or (
            self.pages.may_leave() and may_quit_now(self, self.bridge, self._quit)
        ):
            self.window_state.save()
            self.bridge.close()
        else:
            event.ignore()

    def focusNextPrevChild(self, next: bool) -> bool:
        if (focused := self.focusWidget()) and not focused.isVisible():
            # Qt passes on the focus of a widget that is hidden, and would ring the first button.
            self.pages.setFocus()
            return True
        order_tabs(self.centralWidget())
        return super().focusNextPrevChild(next)

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.WindowStateChange):
            is_away = event.type() == QEvent.Type.Hide or self.isMinimized()
            self.bridge.set_watched(self.isVisible() and not is_away)
        return handled

    def _quit(self) -> None:
        self._has_leave_to_quit = True
        self.close()

    def _lay_out(self, badge: str) -> None:
        pages = column(self.banner, self.free_banner, self.pages, spacing=0)
        body = row(self.navigation, pages, spacing=0)
        self.setCentralWidget(panel(column(body, Footer(self.bridge, badge), spacing=0)))

    def _connect(self) -> None:
        self.bridge.failed.connect(self.banner.say)
        self.bridge.fleet_changed.connect(self._count_problems)
        self.bridge.contents_changed.connect(self._follow_theme)
        QApplication.styleHints().colorSchemeChanged.connect(self._follow_theme)
        self.tray.notice_opened.connect(self._open_notice)
        self.free_banner.notice_opened.connect(self._open_notice)

    def _follow_theme(self) -> None:
        if isinstance(application := QApplication.instance(), QApplication):
            theme.apply_theme(application, theme.named(self.bridge.settings.theme))

    def _open_notice(self, notice: Notice) -> None:
        if notice.host:
            self.pages.open("Fleet", notice.host)
        else:
            self.pages.open("Jobs" if notice.run else "Health", notice.run or notice.finding)

    def _count_problems(self) -> None:
        problems = self.bridge.fleet.problems
        self.navigation.set_count("Health", len(problems), marks.problems_mark(problems).tone)
