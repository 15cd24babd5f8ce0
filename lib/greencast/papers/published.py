"""Tables of published values, and their join with measured ones."""

import pandas as pd


def build_published_table(index: list[str], columns: list[str], rows: list[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=index + columns).set_index(index)


def join_published_values(measured: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Insert each `published` column after its namesake in `measured`, which may have more index levels and rows."""
    keys = measured.index.to_frame(index=False)[list(published.index.names)]
    aligned = keys.merge(published.reset_index(), how="left").set_axis(measured.index)
    columns = {}
    for name in measured:
        columns[name] = measured[name]
        if name in published:
            columns[f"{name} (paper)"] = aligned[name]
    return pd.DataFrame(columns)
