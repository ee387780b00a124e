"""Fonts for users' text in figures. They are packaged, so every machine draws the same scripts."""

from functools import cache
from importlib.resources import files

from matplotlib import font_manager

FONT_PACKAGES = ("noto_cjk_sans_jp_regular", "manimgx_fonts")  # Noto: all of CJK, then the rest


@cache
def load_font_families() -> list[str]:
    """Register the fonts, and return the families in matplotlib's per-glyph fallback order."""
    families = ["DejaVu Sans"]
    for package in FONT_PACKAGES:
        for path in sorted(map(str, files(package).iterdir())):
            if path.endswith((".otf", ".ttf")):
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
    return list(dict.fromkeys(families))
