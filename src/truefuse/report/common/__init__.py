"""What the reports of all commands share: the style of figures, pages, LaTeX and the terminal."""
