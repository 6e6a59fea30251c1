"""Workbook, CSV, Markdown and LaTeX tables."""
