from .shortcuts.count import find_shortcuts as find_shortcuts
from .shortcuts.count import shortcut_warning as shortcut_warning
from .shortcuts.found import Shortcuts as Shortcuts
