"""For each module of `answers`: its summaries, and in `SENTENCES` the sentence for each code of its notes."""
