"""Figures, animations and the HTML report: the only users of matplotlib and plotly."""
