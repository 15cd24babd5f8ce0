"""The reader benchmark: generated exports and real layouts, each with a known answer."""
