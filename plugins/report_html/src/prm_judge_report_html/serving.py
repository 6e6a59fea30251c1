"""What a server needs of the report."""

from pathlib import Path

from prm_judge_report_html._links import video_sources
from prm_judge_report_html._media import Playback, playback
from prm_judge_report_html._page import render_page

STYLESHEET = Path(__file__).parent / "static" / "base.css"

__all__ = ["STYLESHEET", "Playback", "playback", "render_page", "video_sources"]
