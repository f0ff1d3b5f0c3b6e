"""New rows of tables: as a request's nodes and edges, and as the graph that those stand for."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from program import construct


def as_request(description, rows):
    """`rows` has the new rows of each table, by the type's name."""
    nodes, edges = [], []
    for table in description["nodes"]:
        for row in rows.get(table["node_type"], []):
            node = {"node_type": table["node_type"], "id": row[table["node_id_col"]]}
            nodes.append(node | {"features": row})
    for table in description["edges"]:
        for row in rows.get(",".join(table["relation"]), []):
            ends = {"src": row[table["source_id_col"]], "dst": row[table["dest_id_col"]]}
            edges.append({"relation": table["relation"], "features": row} | ends)
    return {"nodes": nodes, "edges": edges}


def description_of(graph):
    return json.loads((graph.parent / "data_transform_new.json").read_text())


def rebuild(graph, tables, rows, folder, *, keeps_stored=True, **options):
    """Appends the rows to the `tables`, which lie in that folder as NAME.parquet."""
    description = description_of(graph)
    folder.mkdir()
    for entry in description["nodes"] + description["edges"]:
        name = entry.get("node_type") or ",".join(entry["relation"])
        stored = pq.read_table(tables / f"{name}.parquet")
        added = pa.Table.from_pylist(rows.get(name, []), stored.schema)
        pq.write_table(
            pa.concat_tables([stored, added]) if keeps_stored else added, folder / f"{name}.parquet"
        )
        entry["files"] = f"{name}.parquet"
    (folder / "graph.json").write_text(json.dumps(description))
    return construct(folder / "graph.json", folder / "graph", **options)


def new_rows(tables, name, **columns):
    """Copies of a table's first rows, with other values in some columns, and in no split."""
    count = len(next(iter(columns.values())))
    rows = pq.read_table(tables / f"{name}.parquet").slice(0, count).to_pylist()
    for i, row in enumerate(rows):
        row |= {key: type(row[key])(0) for key in row if key.endswith("_mask")}
        row |= {key: values[i] for key, values in columns.items()}
    return rows
