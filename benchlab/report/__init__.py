"""Turns a summary into one Document, and renders that for a terminal, a browser or Markdown."""
