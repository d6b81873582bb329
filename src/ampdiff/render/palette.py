"""The colours of every picture."""

#: Told apart with any kind of colour vision.
COLOURS = ("#0b6fb8", "#e0691a", "#12906b", "#b8559a", "#7a6a00", "#4a4a55")
INK = "#1c2128"
FAINT = "#667080"
GRID = "#e4e7eb"
ALARM = "#c2372e"
