"""Reading logger exports into tables: containers, layout, timestamps, column roles and units."""
